// Makes Ollama keep Q4_0 weights in ggml's CPU_REPACK layout, whose kernels it ships but does not turn on.
//   g++ -O2 -shared -fPIC -o repack.so repack.cpp && LD_PRELOAD=$PWD/repack.so ollama serve
#include <dlfcn.h>
#include <vector>

// Replaces ggml's function of this name. The caller is whichever build of ggml-cpu Ollama chose for this processor.
std::vector<void *> &ggml_backend_cpu_get_extra_buffer_types() {
    static std::vector<void *> types = [](void *caller) {
        Dl_info library;
        dladdr(caller, &library);
        void *repack = dlsym(dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD), "_Z35ggml_backend_cpu_repack_buffer_typev");
        return std::vector<void *>{reinterpret_cast<void *(*)()>(repack)()};
    }(__builtin_return_address(0));
    return types;
}
