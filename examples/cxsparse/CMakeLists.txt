ferry_library_example(sparse_product sparse_product.cu HEADER suitesparse/cs.h LIBRARY cxsparse NEEDS CXSparse)
if(NOT TARGET sparse_product)
  return()
endif()

ferry_example_test(sparse_product)
