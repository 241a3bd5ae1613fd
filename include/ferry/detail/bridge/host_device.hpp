#pragma once

#ifdef __CUDACC__
#define FERRY_DETAIL_HOST_DEVICE __host__ __device__
#else
#define FERRY_DETAIL_HOST_DEVICE
#endif
