"""Each faulty program gets its finding, and its corrected twin none, on whichever device is chosen."""

import subprocess

import pytest

FINDINGS = 3

KINDS = {
    "use-while-mapped": ["map_once", "kernel_writes_read_map", "copy_from_mapped_parent"],
    "write-outside-map": ["write_outside_map", "write_then_map"],
    "write-through-read-map": ["write_through_read_map"],
    "stale-read": [
        "stale_read",
        "stale_results_saved",
        "stale_image",
        "threads",
        "launch_through_dlopen",
        "stale_read_after_giving_up_rights",
    ],
    "unmap-without-map": ["unmap_without_map"],
    "overlapping-write-maps": ["overlapping_write_maps"],
    "overlapping-buffers": ["overlapping_buffers"],
    "misaligned-pointer": ["misaligned_pointer"],
    "write-source-changed": ["write_source_changed"],
    "out-of-bounds-write": [
        "write_past_end",
        "write_before_start",
        "write_past_wrapped_end",
        "write_past_sub_buffer",
        "svm_write_past_end",
        "binary_write_past_end",
        "one_launch_of_many",
        "overrun_in_arena",
        "overrun_of_view",
        "overrun_in_included_file",
        "overrun_in_linked_program",
        "overrun_in_cached_binary",
        "overrun_with_properties",
    ],
    "out-of-bounds-read": ["wild_index"],
    "forbidden-access": ["write_to_read_only", "read_of_write_only"],
    "uninitialized-read": [
        "sum_into_new_buffer",
        "half_written_input",
        "read_of_new_buffer",
        "unwritten_image",
        "unwritten_tensor_in_arena",
    ],
    "race": ["race_of_two_queues", "race_in_one_queue", "race_over_halves", "race_in_arena"],
    "early-read": ["early_read", "early_read_among_other_work"],
    "unmapped-access": ["read_after_unmap", "write_after_unmap"],
    "freed-in-use": ["free_before_write_ends", "free_under_kernel", "svm_freed_under_kernel"],
    "released-argument": ["released_argument"],
    "host-overrun": ["write_past_host_array"],
    "ignored-error": ["ignored_error"],
    "repeated-leak": ["leaked_events"],
}
KERNELS = [
    "read",
    "read_far_away",
    "read_constant_argument",
    "read_constant_table",
    "read_local_components",
    "read_vload",
    "read_async_copy",
    "write_local_argument",
    "write_local_array",
    "write_after_conditional_barrier",
    "write_in_tail_of_two_paths",
    "write_through_structure",
    "write_in_helper",
    "write_in_called_kernel",
    "write_in_macro",
    "write_walking_pointer",
    "write_either_pointer",
    "write_member",
    "write_component",
    "write_vstore",
    "write_vstore_half",
    "write_atomic",
    "write_math_result",
    "write_under_drivers_macros",
    "write_generic_pointer",
]


@pytest.mark.parametrize(
    ("case", "kind"), [(case, kind) for kind, cases in KINDS.items() for case in cases]
)
def test_fault_is_caught_and_its_twin_passes(expect_finding, case, kind):
    expect_finding(case, kind)


@pytest.mark.parametrize("name", KERNELS)
def test_stray_access_is_named_and_does_no_damage(check, cases, name):
    alone = subprocess.check_output([cases, f"kernel_{name}", "fixed"], text=True)
    result, report = check(cases, f"kernel_{name}", "fixed")
    assert (result.stdout, report["checked_launches"]) == (alone, 1)

    result, report = check(cases, f"kernel_{name}", "faulty", status=FINDINGS)
    (finding,) = report["findings"]
    assert finding["kind"] == f"out-of-bounds-{name.split('_')[0]}"
    assert finding["source"]["code"].endswith("// strays")
    assert result.stdout.endswith("right\n")


@pytest.mark.parametrize(
    "case",
    [
        "own_fault_handler",
        "system_calls_overwrite_stale_bytes",
        "what_it_sees",
        "fork_with_stale_bytes",
        "svm_freed_by_callback",
        "refill_from_file",
        "reread_input",
        "printing_kernel",
        "printing_binary",
    ],
)
def test_correct_program_behaves_as_it_does_alone(check, cases, case):
    alone = subprocess.check_output([cases, case, "fixed"], text=True)
    assert alone.endswith("right\n")
    assert check(cases, case, "fixed")[0].stdout == alone


def test_finding_names_the_line_the_work_item_and_the_tensor(check, cases):
    result, report = check(cases, "overrun_in_arena", "faulty", status=FINDINGS)
    (finding,) = report["findings"]
    assert (finding["argument"], finding["tensor"]) == ("1 (int* out)", "hidden")
    assert (finding["source"]["file"], finding["source"]["line"]) == ("<source>", 3)
    item = finding["access"]["work_item"][0]
    assert 960 <= item < 1024
    assert finding["access"]["offset"] == 4 * (1088 + item)
    assert f"by work-item ({item}, 0, 0)" in result.stderr
    assert "<source>:3: out[to + get_global_id(0)] =" in result.stderr
