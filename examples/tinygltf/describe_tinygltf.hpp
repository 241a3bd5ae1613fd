// Describes all of tinygltf's Model, from outside its header.
//
// It has no raw pointer, so no member needs a rule. But each of its types declares a constructor, which keeps the
// compiler from listing the members, so the strings and containers are named here.
#pragma once

#include <ferry/ferry.hpp>

#include <tiny_gltf.h>

// Any JSON value: it holds a vector and a map of more values, and all its members are protected.
FERRY_EXPOSE(tinygltf::Value, string_value_, binary_value_, array_value_, object_value_);
FERRY_DESCRIBE(tinygltf::Value, FERRY_PRIVATE(string_value_, nested()), FERRY_PRIVATE(binary_value_, nested()),
               FERRY_PRIVATE(array_value_, nested()), FERRY_PRIVATE(object_value_, nested()));
FERRY_DESCRIBE(tinygltf::Parameter, string_value, number_array, json_double_value);

// What every object of glTF may carry.
#define GLTF_EXTRAS extras, extensions, extras_json_string, extensions_json_string

FERRY_DESCRIBE(tinygltf::Buffer, name, data, uri, GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::BufferView, name, GLTF_EXTRAS);
// tinygltf leaves most of `sparse` uninitialised. Unless it is listed, old bytes there may be taken for a pointer.
FERRY_DESCRIBE(tinygltf::Accessor, name, minValues, maxValues, sparse, GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::Primitive, attributes, targets, GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::Mesh, name, primitives, weights, GLTF_EXTRAS);

FERRY_DESCRIBE(tinygltf::Image, name, image, mimeType, uri, GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::Sampler, name, GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::Texture, name, GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::TextureInfo, GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::NormalTextureInfo, GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::OcclusionTextureInfo, GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::PbrMetallicRoughness, baseColorFactor, baseColorTexture, metallicRoughnessTexture,
               GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::Material, name, emissiveFactor, alphaMode, pbrMetallicRoughness, normalTexture,
               occlusionTexture, emissiveTexture, values, additionalValues, GLTF_EXTRAS);

FERRY_DESCRIBE(tinygltf::AnimationChannel, target_path, target_extensions, target_extensions_json_string, GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::AnimationSampler, interpolation, GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::Animation, name, channels, samplers, GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::Skin, name, joints, GLTF_EXTRAS);

FERRY_DESCRIBE(tinygltf::PerspectiveCamera, GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::OrthographicCamera, GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::Camera, type, name, perspective, orthographic, GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::SpotLight, GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::Light, name, color, type, spot, GLTF_EXTRAS);

FERRY_DESCRIBE(tinygltf::Node, name, children, rotation, scale, translation, matrix, weights, GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::Scene, name, nodes, GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::Asset, version, generator, minVersion, copyright, GLTF_EXTRAS);
FERRY_DESCRIBE(tinygltf::Model, accessors, animations, buffers, bufferViews, materials, meshes, nodes, textures, images,
               skins, samplers, cameras, scenes, lights, extensionsUsed, extensionsRequired, asset, GLTF_EXTRAS);

#undef GLTF_EXTRAS
