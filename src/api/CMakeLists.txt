bulkhead_library(api
  call.cc catalog_routes.cc daemon_routes.cc job_routes.cc router.cc stream_routes.cc
  LINKS base http model service)
