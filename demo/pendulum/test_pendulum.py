import unittest

from pendulum import crossings, gravity


class Pendulum(unittest.TestCase):
    def test_a_crossing_lies_between_two_readings(self):
        self.assertEqual(crossings([(0, -1), (1, 3)]), [0.25])

    def test_a_slower_swing_means_weaker_gravity(self):
        self.assertAlmostEqual(gravity(2) / gravity(4), 4)
