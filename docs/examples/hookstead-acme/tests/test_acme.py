from hookstead.testing import check_client


def test_the_adapter_does_what_it_declares(tmp_path):
    check_client("acme", tmp_path)
