# The ROS wheels export include folders of the machine that built them, and would export the
# venv's from our own target. CMake refuses both, and nothing needs them.
function(mend_includes)
  get_directory_property(imported IMPORTED_TARGETS)
  get_directory_property(own BUILDSYSTEM_TARGETS)
  set(targets ${imported} ${own})
  list(FILTER targets INCLUDE REGEX "__rosidl_generator_py$")
  set_property(TARGET ${targets} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")
endfunction()
cmake_language(DEFER CALL mend_includes)
