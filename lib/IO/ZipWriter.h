#ifndef GNN_LIB_IO_ZIPWRITER_H
#define GNN_LIB_IO_ZIPWRITER_H

#include <map>
#include <string>

namespace gnn::io {

/// Members are uncompressed and have a fixed date, so the bytes depend on nothing else.
std::string serializeZip(const std::map<std::string, std::string> &members);

} // namespace gnn::io

#endif
