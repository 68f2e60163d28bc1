// What each of E2B's routes does. Each runs on its call's own thread, and may block.
#pragma once

#include "runtime/gateway/e2b/sandbox.h"

namespace policyc::gateway::e2b {

// lifecycle.cpp
OrRefusal<Answer> create_sandbox(Call& call);
OrRefusal<Answer> list_sandboxes(Call& call);
OrRefusal<Answer> get_sandbox(Call& call);
OrRefusal<Answer> connect_sandbox(Call& call);
OrRefusal<Answer> set_timeout(Call& call);
OrRefusal<Answer> update_network(Call& call);
OrRefusal<Answer> kill_sandbox(Call& call);

// processes.cpp
OrRefusal<Answer> start_process(Call& call);
OrRefusal<Answer> connect_process(Call& call);
OrRefusal<Answer> list_processes(Call& call);
OrRefusal<Answer> send_input(Call& call);
OrRefusal<Answer> close_input(Call& call);
OrRefusal<Answer> send_signal(Call& call);
OrRefusal<Answer> resize_terminal(Call& call);

// files.cpp
OrRefusal<Answer> read_file(Call& call);
OrRefusal<Answer> write_files(Call& call);
OrRefusal<Answer> stat_path(Call& call);
OrRefusal<Answer> list_folder(Call& call);
OrRefusal<Answer> make_folder(Call& call);
OrRefusal<Answer> move_path(Call& call);
OrRefusal<Answer> remove_path(Call& call);
OrRefusal<Answer> watch_folder(Call& call);

// cells.cpp
OrRefusal<Answer> execute(Call& call);
OrRefusal<Answer> create_context(Call& call);
OrRefusal<Answer> list_contexts(Call& call);
OrRefusal<Answer> restart_context(Call& call);
OrRefusal<Answer> remove_context(Call& call);

}  // namespace policyc::gateway::e2b
