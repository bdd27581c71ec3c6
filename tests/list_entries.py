"""The items or the cases of a file."""

from listbias.inputs.lists import read_list


def read_entries(source, **options):
    return read_list(source, **options).entries
