// Where a path to write leads.
#ifndef GNN_LIB_IO_DESTINATION_H
#define GNN_LIB_IO_DESTINATION_H

#include <filesystem>
#include <optional>

namespace gnn::io {

/// Follows links to a file that need not exist yet, or to a descriptor, as /dev/stdout does. Throws
/// a std::system_error if they form a loop, or a folder is missing.
std::filesystem::path destinationOf(const std::filesystem::path &path);

/// The descriptor of this process that the destination stands for, if any.
std::optional<int> descriptorAt(const std::filesystem::path &destination);

/// Whether writing to `output` would replace `other`, which need not exist yet. Links count.
bool wouldOverwrite(const std::filesystem::path &output, const std::filesystem::path &other);

/// Rejects a path that is sure to fail writeFile, with a message that starts with the path.
void checkWritable(const std::filesystem::path &path);

} // namespace gnn::io

#endif
