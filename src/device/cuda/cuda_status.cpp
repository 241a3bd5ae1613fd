#include "device/cuda/cuda_status.hpp"

#include <ferry/detail/bridge/cuda_error.hpp>

#include "device/suspects.hpp"

namespace ferry::detail {
namespace {

struct diagnosis {
  errc code;
  const char* advice;
  bool sticky = false;
};

diagnosis diagnose(cudaError_t status) {
  switch (status) {
    case cudaErrorMemoryAllocation: return {errc::out_of_memory, "free some memory, or move less at a time"};
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
      return {errc::no_device,
              "there is no NVIDIA driver, or it is older than this CUDA runtime; install one, or pass "
              "{.device = ferry::host} to run on the CPU"};
    case cudaErrorNoDevice:
    case cudaErrorInvalidDevice:
      return {errc::no_device, "check nvidia-smi and CUDA_VISIBLE_DEVICES, or pass {.device = ferry::host}"};
    case cudaErrorSystemDriverMismatch:
      return {errc::no_device, "the driver's library and its kernel module differ, as after an update; reboot"};
    case cudaErrorDevicesUnavailable:
      return {errc::no_device, "another process has the GPU to itself; check nvidia-smi, or choose another GPU"};
    case cudaErrorInitializationError:
      return {errc::no_device,
              "CUDA cannot start, as in a child that was forked after its parent used CUDA; fork first"};
    case cudaErrorCudartUnloading:
      return {errc::cuda,
              "main has returned, and the runtime is gone; do this before then, not in a static destructor"};
    case cudaErrorInvalidSymbol:
    case cudaErrorSymbolNotFound:
      return {errc::bad_symbol,
              "the variable is not __device__ or __constant__, or the binary was built for another architecture; "
              "declare it so, and compile with this GPU's -arch"};
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidKernelImage:
      return {errc::cuda,
              "the binary was built for another architecture; compile with this GPU's -arch, or set "
              "CMAKE_CUDA_ARCHITECTURES to native"};
    case cudaErrorInvalidDeviceFunction:
      return {errc::cuda,
              "the function is not __global__, or the binary was built for another architecture; declare it so, and "
              "compile with this GPU's -arch"};
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorInvalidPtx:
    case cudaErrorJitCompilerNotFound:
    case cudaErrorJitCompilationDisabled:
      return {errc::cuda,
              "the binary was built for another architecture, and the driver cannot compile its PTX; compile with "
              "this GPU's -arch, or update the driver"};
    case cudaErrorInvalidConfiguration:
      return {errc::bad_launch, "the grid or block is empty or too large; a block has at most 1,024 threads"};
    case cudaErrorLaunchOutOfResources:
      return {errc::bad_launch, "the block needs more registers than there are; use a smaller block"};
    case cudaErrorInvalidValue:
      return {errc::cuda,
              "an argument is out of range, such as a host address given as a device one, or the address of a "
              "__device__ variable, for which there is ferry::symbol"};
    case cudaErrorInvalidMemcpyDirection:
      return {errc::cuda, "the copy's kind does not fit its pointers; pass cudaMemcpyDefault"};
    case cudaErrorInvalidResourceHandle:
      return {errc::cuda, "the stream or event was destroyed, or belongs to another device"};
    case cudaErrorStreamCaptureUnsupported:
    case cudaErrorStreamCaptureImplicit:
    case cudaErrorStreamCaptureIsolation:
    case cudaErrorStreamCaptureMerge:
    case cudaErrorStreamCaptureInvalidated:
      return {errc::capturing, "a stream is being captured; do this before the capture or after it"};
    case cudaErrorIllegalAddress:
      return {errc::cuda,
              "a kernel followed a host, null or freed pointer, or ran past an array; find it with ferry::audit or "
              "compute-sanitizer",
              true};
    case cudaErrorMisalignedAddress:
      return {errc::cuda, "a kernel made a misaligned access; give the array .aligned(), or check its casts", true};
    case cudaErrorAssert: return {errc::cuda, "an assert failed in a kernel; its message is on stderr", true};
    case cudaErrorLaunchTimeout: return {errc::cuda, "a kernel outran the display's watchdog; split its work", true};
    case cudaErrorHardwareStackError:
      return {errc::cuda, "a kernel overflowed its stack; recurse less, or raise cudaLimitStackSize", true};
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
      return {errc::cuda,
              "a kernel trapped or called a bad address, such as a virtual function that is not __device__; find it "
              "with compute-sanitizer",
              true};
    case cudaErrorECCUncorrectable:
      return {errc::cuda, "the GPU's memory has a fault; check nvidia-smi -q -d ECC, and use another GPU", true};
    case cudaErrorMpsClientTerminated: return {errc::cuda, "the MPS server ended this client; see its log", true};
    case cudaErrorExternalDevice: return {errc::cuda, "a device that shares memory with the GPU has failed", true};
#if CUDART_VERSION >= 12090
    case cudaErrorContained:
      return {errc::cuda, "a kernel made a bad access to another GPU, or the hardware failed", true};
    case cudaErrorTensorMemoryLeak: return {errc::cuda, "a kernel ended without freeing its tensor memory", true};
#endif
    default: return {errc::cuda, "see this status in the CUDA runtime's reference"};
  }
}

/// Whether a kernel that followed a host pointer, or called through one, could have caused it.
bool is_bad_access(cudaError_t status) noexcept {
  return status == cudaErrorIllegalAddress || status == cudaErrorMisalignedAddress ||
         status == cudaErrorIllegalInstruction || status == cudaErrorInvalidAddressSpace ||
         status == cudaErrorInvalidPc || status == cudaErrorLaunchFailure;
}

}  // namespace

error cuda_error(cudaError_t status, const std::string& doing) {
  const diagnosis found = diagnose(status);
  std::string message = doing + ": " + cudaGetErrorName(status) + " (" + cudaGetErrorString(status) + "): ";
  message += found.advice;
  if (const std::string suspects = is_bad_access(status) ? describe_suspects() : ""; !suspects.empty()) {
    message += ". " + suspects;
  }
  if (found.sticky) message += ". The error is sticky: the process must restart before it can use the GPU again";
  return {found.code, {}, message, status};
}

void throw_cuda_error(int status, const std::string& doing) {
  throw cuda_error(static_cast<cudaError_t>(status), doing);
}

}  // namespace ferry::detail
