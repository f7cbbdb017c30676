#include "lib/IO/File.h"

#include "lib/IO/Destination.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>

namespace fs = std::filesystem;

namespace gnn::io {

using namespace runtime;

namespace {

struct CloseStream {
  void operator()(std::FILE *stream) const { (void)std::fclose(stream); }
};
using Stream = std::unique_ptr<std::FILE, CloseStream>;

[[noreturn]] void throwErrno() { throw std::system_error(errno, std::generic_category()); }

Stream open(const fs::path &path, const char *mode) {
  Stream stream(std::fopen(path.c_str(), mode));
  if (!stream)
    throwErrno();
  return stream;
}

/// Shares the descriptor's position, so that what a shell's `>>` or `>` holds already is kept.
Stream duplicate(int descriptor) {
  int copy = dup(descriptor);
  Stream stream(fdopen(copy, "wb"));
  if (!stream) {
    close(copy);
    throw std::system_error(std::make_error_code(std::errc::bad_file_descriptor));
  }
  return stream;
}

void write(const Stream &stream, std::string_view contents) {
  if (std::fwrite(contents.data(), 1, contents.size(), stream.get()) != contents.size() ||
      std::fflush(stream.get()) != 0)
    throwErrno();
}

constexpr std::string_view kAsidePrefix = ".gnn-";
constexpr std::string_view kAsideSuffix = ".partial";

/// Removes the files that writers left aside when they were killed.
void removeAbandoned(const fs::path &folder) {
  constexpr std::chrono::hours kAbandonedAfter{1};
  std::error_code unlisted;
  for (fs::directory_iterator at(folder, unlisted); at != end(at); at.increment(unlisted)) {
    std::string name = at->path().filename();
    if (!name.starts_with(kAsidePrefix) || !name.ends_with(kAsideSuffix))
      continue;
    std::error_code gone;
    fs::file_time_type written = at->last_write_time(gone);
    if (!gone && written < fs::file_time_type::clock::now() - kAbandonedAfter)
      (void)unlink(at->path().c_str());
  }
}

void replace(const fs::path &path, std::string_view contents) {
  removeAbandoned(path.parent_path());
  fs::path aside = path.parent_path() / concat(kAsidePrefix, std::random_device()(), kAsideSuffix);
  Stream stream = open(aside, "wbx");
  try {
    if (fs::exists(path))
      fs::permissions(aside, fs::status(path).permissions());
    write(stream, contents);
    if (fsync(fileno(stream.get())) != 0)
      throwErrno();
    fs::rename(aside, path);
  } catch (const std::system_error &) {
    (void)std::remove(aside.c_str());
    throw;
  }
}

} // namespace

std::string readFile(const fs::path &path) {
  try {
    Stream stream = open(path, "rb");
    std::string contents;
    if (fs::is_regular_file(path))
      contents.reserve(fs::file_size(path));
    std::array<char, 1 << 16> block;
    while (!std::feof(stream.get())) {
      size_t count = std::fread(block.data(), 1, block.size(), stream.get());
      if (std::ferror(stream.get()))
        throwErrno();
      contents.append(block.data(), count);
    }
    return contents;
  } catch (const std::system_error &error) {
    reject(path.string(), ": can't be read: ", error.code().message());
  }
}

void writeFile(const fs::path &path, std::string_view contents) {
  checkWritable(path);
  try {
    fs::path destination = destinationOf(path);
    if (std::optional<int> descriptor = descriptorAt(destination))
      write(duplicate(*descriptor), contents);
    else if (fs::is_other(path))
      write(open(path, "wb"), contents);
    else
      replace(destination, contents);
  } catch (const std::system_error &error) {
    reject(path.string(), ": can't be written: ", error.code().message());
  }
}

} // namespace gnn::io
