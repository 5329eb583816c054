perfcore_test(contract SOURCES contract_test.cpp PRIVATE perfcore_service)
