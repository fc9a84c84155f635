// Built as libcuda.so.1. cuDNN compiles some engines at run time, and must then load the result
// through the driver. Without one it would pass those engines over, and the tests would see plans
// that no GPU gets. This one takes any kernel, and can run none.

namespace {

int hand_out(void** handle) {
  static int anything = 0;
  *handle = &anything;
  return 0;
}

}  // namespace

// Their further arguments are not looked at.
extern "C" {
int cuLibraryLoadData(void** library) { return hand_out(library); }
int cuLibraryGetKernel(void** kernel) { return hand_out(kernel); }
int cuKernelGetFunction(void** function) { return hand_out(function); }
int cuModuleLoadData(void** module) { return hand_out(module); }
int cuModuleLoadDataEx(void** module) { return hand_out(module); }
int cuModuleGetFunction(void** function) { return hand_out(function); }
int cuKernelSetAttribute() { return 0; }
int cuFuncSetAttribute() { return 0; }
int cuLibraryUnload() { return 0; }
int cuModuleUnload() { return 0; }
}
