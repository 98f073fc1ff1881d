cmake_minimum_required(VERSION 3.16)
project(se3flow_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
  msg/*.msg srv/*.srv action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces}
  DEPENDENCIES geometry_msgs sensor_msgs std_msgs)

# rosidl has claimed the Python package's name, so the code is copied in beside its modules.
ament_get_python_install_dir(python_dir)
install(DIRECTORY ${PROJECT_NAME} DESTINATION "${python_dir}" PATTERN __pycache__ EXCLUDE)
install(DIRECTORY launch config DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

function(add_program name module destination)
  configure_file(scripts/program.py.in programs/${name} @ONLY)
  install(PROGRAMS "${PROJECT_BINARY_DIR}/programs/${name}" DESTINATION ${destination})
endfunction()

foreach(node camera mask pose view grasp arm)
  add_program(${node} nodes.${node} lib/${PROJECT_NAME})
endforeach()
add_program(se3flow cli.main lib/${PROJECT_NAME})

ament_export_dependencies(rosidl_default_runtime)
ament_package()
