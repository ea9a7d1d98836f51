import operator
import pickle

from headrace._integrations.processes.seeding import Seeded


def test_a_function_of_format_1_loads_without_a_list_of_generators():
    assert Seeded(pickle.dumps(operator.neg))(0, [2]) == -2
