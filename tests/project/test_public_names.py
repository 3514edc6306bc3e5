"""Every public name explains itself in `help`, and has its place in the manual."""

import inspect
from functools import cached_property

import pytest

import sepgpu


def members(public):
    """The methods and properties that sepgpu itself gives a class."""
    bases = public.__mro__ if inspect.isclass(public) else ()
    return {
        name: member
        for base in bases
        if base.__module__.startswith("sepgpu")
        for name, member in vars(base).items()
        if not name.startswith("_")
        and isinstance(member, property | cached_property | classmethod | type(members))
        and getattr(member, "__module__", "sepgpu").startswith(("sepgpu", "functools"))
    }


@pytest.mark.parametrize("name", sepgpu.__all__)
def test_it_and_its_members_have_docstrings(name):
    public = getattr(sepgpu, name)
    assert public.__doc__
    assert not public.__doc__.startswith(f"{name}(")  # what a dataclass makes up
    assert [name for name, member in members(public).items() if not member.__doc__] == []


@pytest.mark.parametrize("name", sorted(set(sepgpu.__all__) - {"InputError", "Verdict"}))
def test_no_signature_hides_its_keywords(name):
    public = getattr(sepgpu, name)
    for function in (public, *filter(inspect.isfunction, members(public).values())):
        kinds = {parameter.kind for parameter in inspect.signature(function).parameters.values()}
        assert inspect.Parameter.VAR_KEYWORD not in kinds, function


@pytest.mark.parametrize("name", sepgpu.__all__)
def test_the_manual_names_it_and_its_keywords(name, pytestconfig):
    manual = (pytestconfig.rootpath / "docs/api.md").read_text("utf-8")
    public = getattr(sepgpu, name)
    assert f"`{name}" in manual
    if inspect.isfunction(public):
        parameters = inspect.signature(public).parameters.values()
        keywords = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
        assert [keyword for keyword in keywords if f"`{keyword}`" not in manual] == []


def test_the_manual_names_every_attribute_of_a_result(pytestconfig):
    manual = (pytestconfig.rootpath / "docs/api.md").read_text("utf-8")
    assert [name for name in members(sepgpu.Result) if f"`{name}" not in manual] == []
