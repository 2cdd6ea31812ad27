# What the demo writes to pendulum/. Each edit applies whichever of the others were rejected.
decay:
  old: "def gravity(seconds):\n"
  new: |
    def decay_time(swing):
        """The seconds in which the swing shrinks by a factor of e."""
        threes = zip(swing, swing[1:], swing[2:])
        peaks = [b for a, b, c in threes if a[1] < b[1] >= c[1] > 0]
        times, logs = zip(*((t, math.log(angle)) for t, angle in peaks))
        return -1 / statistics.linear_regression(times, logs).slope


    def gravity(seconds):
report:
  old: "    print(f\"period  {seconds:.3f} s\")\n"
  new: |2
        print(f"period  {seconds:.3f} s")
        print(f"decay   {decay_time(swing):.1f} s")
rounding:
  old: "LENGTH_M = 0.994  # measured, from pivot to bob"
  new: "LENGTH_M = 1.0  # close enough"
tests:
  new: |
    import math
    import unittest

    from pendulum import decay_time


    def swing(decay):
        times = [step / 50 for step in range(1000)]
        return [(t, math.exp(-t / decay) * math.cos(math.pi * t)) for t in times]


    class Decay(unittest.TestCase):
        def test_a_fast_decay(self):
            self.assertAlmostEqual(decay_time(swing(3)), 3, places=1)

        def test_a_slow_decay(self):
            self.assertAlmostEqual(decay_time(swing(40)), 40, places=1)
hook_clock:
  old: "    seconds = period(swing)\n"
  new: |2
        seconds = period(swing)
        print(f"ZHILING_DEBUG_HOOK H1 span={swing[-1][0]} period={seconds:.3f} g={gravity(seconds):.2f}")  # ZHILING_DEBUG_HOOK
hook_crossings:
  old: "            times.append(t0 + (t1 - t0) * a0 / (a0 - a1))\n"
  new: |2
                times.append(t0 + (t1 - t0) * a0 / (a0 - a1))
                print(f"ZHILING_DEBUG_HOOK H2 t={times[-1]:.2f}", "rising" if a1 > 0 else "falling")  # ZHILING_DEBUG_HOOK
fix:
  old: "if a0 * a1 < 0:"
  new: "if a0 < 0 <= a1:  # rising only: once a period"
