set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS gnn_device.cuh)
file(READ gnn_device.cuh device_header)
configure_file(DeviceHeader.cpp.in DeviceHeader.cpp @ONLY)
gnn_runtime_library(GNNDeviceHeader ${CMAKE_CURRENT_BINARY_DIR}/DeviceHeader.cpp)
