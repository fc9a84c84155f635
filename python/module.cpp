// Defines the module `passl._native`, and translates C++ exceptions into the package's own.

#include <algorithm>

#include "backends/gpu.h"
#include "core/distributed/message_queue.h"
#include "core/support/error.h"
#include "jobs/launch/version.h"
#include "python/bindings.h"

namespace passl::python {
namespace {

void raise(const char* kind, const std::exception& error) {
  const nb::object message = nb::steal(PyUnicode_DecodeFSDefault(error.what()));
  PyErr_SetObject(nb::module_::import_("passl._errors").attr(kind).ptr(), message.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const nb::builtin_exception&) {
    throw;
  } catch (const InputError& error) {
    raise("InputError", error);
  } catch (const MessageQueueClosed& error) {
    raise("ServerStopped", error);
  } catch (const std::runtime_error& error) {
    raise("RunError", error);
  }
}

}  // namespace
}  // namespace passl::python

// NOLINTNEXTLINE(performance-unnecessary-value-param,modernize-*): nanobind's own signature
NB_MODULE(_native, module) {
  using namespace passl::python;
  nb::set_leak_warnings(false);  // A daemon thread may hold an object until exit.
  nb::register_exception_translator(translate);
  module.def("version", passl::version);
  module.def("describe_build", passl::build_description);
  module.def("set_python_path", [](const std::vector<nb::bytes>& folders) {
    std::vector<std::string> texts(folders.size());
    std::ranges::transform(folders, texts.begin(), text_of);
    passl::set_python_path(texts);
  });
  bind_jobs(module);
  bind_encoder(module);
  bind_server(module);
}
