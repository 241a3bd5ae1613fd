// Descriptions of assimp's own types, which are used as they are. The geometry travels; materials, animations and the
// like are skipped, and so are null on the device.
#pragma once

#include <ferry/ferry.hpp>

#include <assimp/scene.h>

// These classes have constructors, so the compiler cannot look inside them. A description with no entries vouches that
// the class holds no pointer.
FERRY_DESCRIBE(aiVector3D);
FERRY_DESCRIBE(aiColor4D);

FERRY_DESCRIBE(aiFace, (mIndices, array(self.mNumIndices)));

FERRY_DESCRIBE(aiMesh, (mVertices, array(self.mNumVertices)), (mNormals, array(self.mNumVertices)),
               (mTangents, array(self.mNumVertices)), (mBitangents, array(self.mNumVertices)),
               (mColors, each(array(self.mNumVertices))), (mTextureCoords, each(array(self.mNumVertices))),
               (mFaces, array(self.mNumFaces)), (mBones, skip()), (mAnimMeshes, skip()), (mTextureCoordsNames, skip()));

FERRY_DESCRIBE(aiNode, (mParent, link()), (mChildren, array(self.mNumChildren, one())),
               (mMeshes, array(self.mNumMeshes)), (mMetaData, skip()));

FERRY_DESCRIBE(aiScene, (mRootNode, one()), (mMeshes, array(self.mNumMeshes, one())), (mMaterials, skip()),
               (mAnimations, skip()), (mTextures, skip()), (mLights, skip()), (mCameras, skip()), (mSkeletons, skip()),
               (mMetaData, skip()), (mPrivate, skip()));
