foreach(name IN ITEMS reports agreement contests)
  add_test(NAME peers.${name} COMMAND ${python} "${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py")
  set_tests_properties(peers.${name} PROPERTIES LABELS peers SKIP_RETURN_CODE 77
    ENVIRONMENT_MODIFICATION "PYTHONPATH=path_list_prepend:${PROJECT_SOURCE_DIR}/benchmarks/peers")
endforeach()
