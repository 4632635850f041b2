import unittest

from heddle import Amounts, Partition, View

import policy


class Plan(unittest.TestCase):
    def test_lends_what_is_spare_less_the_reserve(self):
        view = View([Partition("accel", capacity=Amounts(gpu=8), used=Amounts(gpu=2))])
        plan = policy.plan({"keep-percent": 25, "grace": "30s"}, view)
        self.assertEqual([grant.limit for grant in plan.grants], [{"gpu": 4}])
