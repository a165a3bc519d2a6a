def assert_contains(ours, theirs, place="$"):
    """Ours has all of ECC's keys and values."""
    if isinstance(theirs, dict):
        for key, value in theirs.items():
            assert_contains(ours[key], value, f"{place}.{key}")
    elif isinstance(theirs, list):
        for mine, other in zip(ours, theirs, strict=True):
            assert_contains(mine, other, f"{place}[]")
    else:
        assert (ours, type(ours)) == (theirs, type(theirs)), place
