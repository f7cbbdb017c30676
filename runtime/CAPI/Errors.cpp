#include "runtime/CAPI/Handles.h"

struct GnncError {
  GnncErrorKind kind;
  std::string message;
};

namespace gnn::runtime::capi {
namespace {

/// Shared, since there may be no memory left to make one.
GnncError *outOfMemory() {
  static GnncError error{GNNC_ERROR_OUT_OF_MEMORY, "out of memory"};
  return &error;
}

GnncErrorKind toErrorKind(ErrorKind kind) {
  switch (kind) {
  case ErrorKind::InvalidInput:
    return GNNC_ERROR_INVALID_INPUT;
  case ErrorKind::Unavailable:
    return GNNC_ERROR_UNAVAILABLE;
  case ErrorKind::OutOfMemory:
    return GNNC_ERROR_OUT_OF_MEMORY;
  case ErrorKind::Device:
    break;
  }
  return GNNC_ERROR_DEVICE;
}

GnncError *makeError(GnncErrorKind kind, const char *message) noexcept {
  try {
    return new GnncError{kind, message};
  } catch (const std::bad_alloc &) {
    return outOfMemory();
  }
}

} // namespace

GnncError *errorForCurrentException() noexcept {
  try {
    throw;
  } catch (const Error &error) {
    return makeError(toErrorKind(error.kind), error.what());
  } catch (const std::bad_alloc &) {
    return outOfMemory();
  } catch (const std::exception &error) {
    return makeError(GNNC_ERROR_INTERNAL, error.what());
  } catch (...) {
    return makeError(GNNC_ERROR_INTERNAL, "an unknown exception");
  }
}

} // namespace gnn::runtime::capi

GnncErrorKind gnncErrorKind(const GnncError *error) { return error->kind; }

const char *gnncErrorMessage(const GnncError *error) { return error->message.c_str(); }

void gnncErrorDestroy(GnncError *error) {
  if (error != gnn::runtime::capi::outOfMemory())
    delete error;
}
