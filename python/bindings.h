#pragma once

#include <string>

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/support/interruption.h"
#include "core/support/stopwatch.h"

/// The module `passl._native`. The package's Python code gives it its manners.
namespace passl::python {

namespace nb = nanobind;

void bind_jobs(nb::module_& module);
void bind_encoder(nb::module_& module);
void bind_server(nb::module_& module);

/// Paths come as bytes, since they need not be UTF-8.
inline std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

/// While it lives, other Python threads run, and long work still hears of Ctrl-C.
class WithoutGil {
 private:
  void poll() {
    if (!is_main_thread_ || since_polled_.seconds() < 0.05) return;
    since_polled_ = {};
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }

  // No other thread gets signals, and one that took the GIL while Python exits would be killed.
  bool is_main_thread_ =
      nb::cast<unsigned long>(
          nb::module_::import_("threading").attr("main_thread")().attr("ident")) ==
      PyThread_get_thread_ident();
  Stopwatch since_polled_;
  Interruption interruption_{[this] { poll(); }};
  nb::gil_scoped_release released_;
};

}  // namespace passl::python
