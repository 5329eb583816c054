target_sources(perfcore_service PRIVATE
  accounts.cpp grants.cpp limits.cpp peer.cpp session_rights.cpp task_facts.cpp task_watch.cpp tracer.cpp)
