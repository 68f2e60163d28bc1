// What each route does: it hands its call to the core, and makes a response of the reply.
#pragma once

#include "runtime/gateway/http/routes.h"

namespace policyc::gateway::answers {

Response list_policies(Gateway& gateway, const Call& call);
Response list_sessions(Gateway& gateway, const Call& call);
Response get_session(Gateway& gateway, const Call& call);
Response take_step(Gateway& gateway, const Call& call);
Response list_steps(Gateway& gateway, const Call& call);
Response export_outputs(Gateway& gateway, const Call& call);
Response close_session(Gateway& gateway, const Call& call);
Response get_job(Gateway& gateway, const Call& call);
Response list_jobs(Gateway& gateway, const Call& call);
Response cancel_job(Gateway& gateway, const Call& call);
Response get_metrics(Gateway& gateway, const Call& call);
Response get_health(Gateway& gateway, const Call& call);
Response get_openapi(Gateway& gateway, const Call& call);
Response propose_job(Gateway& gateway, const Call& call);
Response open_session(Gateway& gateway, const Call& call);
Response upload_file(Gateway& gateway, const Call& call);
Response delete_file(Gateway& gateway, const Call& call);
Response get_output(Gateway& gateway, const Call& call);
Response get_exported(Gateway& gateway, const Call& call);
Response get_stdout(Gateway& gateway, const Call& call);
Response get_stderr(Gateway& gateway, const Call& call);
Response get_receipt(Gateway& gateway, const Call& call);
Response list_approvals(Gateway& gateway, const Call& call);
Response get_approval(Gateway& gateway, const Call& call);
Response get_proposed_file(Gateway& gateway, const Call& call);
Response decide_approval(Gateway& gateway, const Call& call);
Response post_mcp(Gateway& gateway, const Call& call);
Response get_console(Gateway& gateway, const Call& call);
Response get_readiness(Gateway& gateway, const Call& call);

// For a body that could not be written or read back.
Response unkept_body();

}  // namespace policyc::gateway::answers
