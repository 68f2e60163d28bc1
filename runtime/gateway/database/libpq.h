// libpq, which is loaded at its first use, so that a gateway on one machine need not have it.
#pragma once

#include <libpq-fe.h>

#include "runtime/base/result.h"

namespace policyc::gateway::cluster {

// NOLINTBEGIN(*-macro-usage,*-macro-parentheses,*-identifier-naming)
#define POLICYC_LIBPQ_FUNCTIONS(each)                                                             \
  each(PQclear) each(PQconnectdbParams) each(PQconninfoFree) each(PQconninfoParse)                \
      each(PQconsumeInput) each(PQerrorMessage) each(PQfinish) each(PQflush) each(PQgetResult)    \
          each(PQgetlength) each(PQgetvalue) each(PQisBusy) each(PQnfields) each(PQntuples)       \
              each(PQresultErrorField) each(PQresultStatus) each(PQsendPrepare) each(PQsendQuery) \
                  each(PQsendQueryPrepared) each(PQsetNoticeProcessor) each(PQsetnonblocking)     \
                      each(PQsocket) each(PQstatus)

struct Libpq {
#define POLICYC_DECLARE(name) decltype(&::name) name = nullptr;
  POLICYC_LIBPQ_FUNCTIONS(POLICYC_DECLARE)
#undef POLICYC_DECLARE
};
// NOLINTEND(*-macro-usage,*-macro-parentheses,*-identifier-naming)

const Result<Libpq>& libpq();

}  // namespace policyc::gateway::cluster
