passl_room(losses SOURCES info_nce.cpp USES core)
