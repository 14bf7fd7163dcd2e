bulkhead_library(service
  dependency_step.cc execution.cc images.cc input_variants.cc inputs.cc
  job_journal.cc job_log.cc job_runner.cc
  job_view.cc jobs.cc layers.cc log_relay.cc sandbox_run.cc service.cc tokens.cc unpacker.cc
  LINKS base config control gate image loop model runtime store_async)
