from hilbench.inputs.names import suggest


def test_the_nearest_name_is_found_in_any_letter_case():
    assert suggest("SM865", ["MT6991", "SM8650"]) == "Did you mean 'SM8650'?"
    assert suggest("Perfomance", ["performance", "powersave"]) == "Did you mean 'performance'?"
    assert suggest("npu", ["MT6991", "SM8650"]) == "Valid names: MT6991, SM8650."
