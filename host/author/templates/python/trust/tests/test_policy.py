import unittest

from heddle import Allow, Deny, NodeTrust, Workload

import policy


class Admit(unittest.TestCase):
    def test_a_listed_subtree_needs_a_trusted_node(self):
        config, payroll = {"queues": ["finance"]}, Workload("finance.payroll")
        self.assertIsInstance(policy.admit(config, payroll, NodeTrust("trusted", 1)), Allow)
        self.assertIsInstance(policy.admit(config, payroll, NodeTrust()), Deny)
