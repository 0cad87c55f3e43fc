# The promises of docs/limits.md. Those that one feature keeps are tested with that feature, and gathered here.
PROMISES := \
	tests/web/test_guards.py \
	tests/web/test_commands.py::test_serve_prints_its_address_first_and_listens_only_on_loopback \
	tests/store/test_index.py::test_an_index_that_came_with_a_notebook_is_not_believed \
	tests/store/test_layout.py::test_a_link_in_a_strangers_notebook_is_never_written_through \
	tests/models/test_endpoints.py::test_a_recorded_address_on_another_host_is_no_permission_to_send_there \
	tests/plans/test_plans.py::test_a_review_that_was_edited_on_disk_approves_nothing \
	tests/core/test_citations.py::test_a_cited_path_that_comes_to_lead_outside_is_not_opened \
	tests/core/test_citations.py::test_a_credential_file_is_hashed_and_never_retained \
	tests/steps/test_edges.py::test_the_circumstances_are_recorded_and_what_git_ignores_is_kept_unshared \
	tests/chat/test_chat.py::test_a_command_is_asked_for_observed_and_given_no_key \
	tests/chat/test_chat.py::test_the_agent_writes_an_entry_as_itself_linked_to_its_turn \
	tests/agents/test_tools.py::test_a_drafted_plan_and_deviation_are_recorded_only_once_a_person_approves \
	tests/stress/test_running.py::test_the_script_gets_its_specification_a_fresh_folder_and_no_key \
	tests/agents/test_server.py \
	tests/runs/test_privacy.py \
	tests/core/test_redaction.py

.PHONY: limits trust

limits: install-analyze
	$(BIN)/pytest -q -m '' -s tests/trust/test_limits.py $(ARGS)

trust: install-analyze
	$(BIN)/pytest -q -m '' tests/trust/test_promises.py tests/trust/test_session.py $(PROMISES) $(ARGS)
