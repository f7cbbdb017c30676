#ifndef GNN_LIB_DRIVER_REPORTS_RECORDEDOPTIONS_H
#define GNN_LIB_DRIVER_REPORTS_RECORDEDOPTIONS_H

#include "lib/Driver/Options.h"

namespace gnn::driver {

/// A report's `files`: where another process can find them.
audit::Json recordFiles(const Options &options);
/// A report's `options`: those that can change the results.
audit::Json recordOptions(const Options &options);

/// The options that repeat a report's run. A file that can't be read twice, such as a pipe, has an
/// empty path.
Options optionsToRepeat(const std::string &reportFile);

/// An absolute path, or null for anything but a regular file.
audit::Json recordPath(const std::string &path);
/// Where the file that the repeated run wrote with --output should be. Empty if it wrote none.
std::string recordedOutputFile(const Options &options);

} // namespace gnn::driver

#endif
