target_sources(perfcore_service PRIVATE
  accounts.cpp grants.cpp json_text.cpp limits.cpp open_event.cpp peer.cpp session_rights.cpp task_facts.cpp
  task_watch.cpp tracer.cpp)
