#pragma once

#include <string>

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/support/interruption.h"
#include "core/support/stopwatch.h"

/// What the parts of the extension module `passl._native` share. The module is private: the
/// package's Python code checks and converts the arguments, and provides the documented interface.
namespace passl::python {

namespace nb = nanobind;

void bind_jobs(nb::module_& module);
void bind_encoder(nb::module_& module);
void bind_server(nb::module_& module);

/// Python passes paths as bytes, because they need not be UTF-8.
inline std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

/// Releases the GIL for its lifetime, so that other Python threads can run. Long work on the main
/// thread still runs Python's signal handlers from time to time, so Ctrl-C raises
/// KeyboardInterrupt.
class WithoutGil {
 private:
  void poll() {
    if (!is_main_thread_ || since_polled_.seconds() < 0.05) return;
    since_polled_ = {};
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }

  // Only the main thread polls. Python delivers signals to no other, and would kill another thread
  // that took the GIL while the interpreter exits.
  bool is_main_thread_ =
      nb::cast<unsigned long>(
          nb::module_::import_("threading").attr("main_thread")().attr("ident")) ==
      PyThread_get_thread_ident();
  Stopwatch since_polled_;
  Interruption interruption_{[this] { poll(); }};
  nb::gil_scoped_release released_;
};

}  // namespace passl::python
