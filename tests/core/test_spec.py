import pytest
from pydantic import ValidationError

from support import ACCEPTED, REFUSED, spec_with
from viru.spec.base import describe
from viru.spec.policy import PolicySpec
from viru.spec.units import amount, format_duration, seconds


@pytest.mark.parametrize("fields", ACCEPTED, ids=str)
def test_a_valid_spec_survives_a_round_trip(fields):
    spec = PolicySpec.model_validate(spec_with(**fields))
    assert PolicySpec.model_validate(spec.manifest()) == spec


@pytest.mark.parametrize(("fields", "field", "words"), REFUSED, ids=str)
def test_a_refusal_names_the_field_and_the_fix(fields, field, words):
    with pytest.raises(ValidationError) as refusal:
        PolicySpec.model_validate(spec_with(**fields))
    assert f"{field}: " in describe(refusal.value)
    assert words in describe(refusal.value)


@pytest.mark.parametrize(
    ("text", "length"), [("0s", 0), ("1m30s", 90), ("14d", 1_209_600), ("1h250ms", 3600.25)]
)
def test_durations(text, length):
    assert (seconds(text), format_duration(length)) == (length, text)


@pytest.mark.parametrize(
    ("quantity", "value"), [(0.5, 0.5), ("500m", 0.5), ("2Gi", 2 * 2**30), ("1.5k", 1500)]
)
def test_quantities(quantity, value):
    assert amount(quantity) == value
