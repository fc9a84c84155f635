passl_room(models
  SOURCES backbone.cpp fitted_settings.cpp layers.cpp method.cpp scope.cpp step.cpp
          methods/moco.cpp
  USES core losses)
