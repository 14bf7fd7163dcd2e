// Ctrl-C, SIGTERM and SIGHUP. The handler sends the cancel request itself, so it goes out whatever
// the program is blocked on, and the usual path needs no event loop. Call from the main thread.
#pragma once

#include <string>

#include "cli/address.h"

namespace bulkhead::cli {

// From here on an interrupt exits with 130, and a write that would raise a signal fails instead.
// An ignored SIGHUP, as under nohup, stays ignored.
void CatchInterrupts();

// Until DeferInterrupts(false), the first interrupt cancels the job and only a second one exits.
void DeferInterrupts(bool defer);
bool Interrupted();

// Says how to cancel the job, and does so now if an interrupt came first. Call it once.
void SetCancelRequest(const Address& server, std::string request);
// Sends that request, at most once. False if it could not be sent.
bool SendCancelRequest();

// Names the one temporary file that an exit by interrupt removes. A null `name` forgets it.
void RemoveOnInterrupt(int folder, const char* name);

}  // namespace bulkhead::cli
