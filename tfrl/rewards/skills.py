"""Paying skills for visiting states that the others do not."""

import numpy as np


class SkillVisits:
    """A table of visits by skill and state, which fades by `decay` at every step."""

    def __init__(self, skills: int, states: int, decay: float) -> None:
        self.table, self._decay = np.zeros((skills, states)), decay

    def log_shares(self, skills: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Count `[T]` visits in turn. Each gets the log of its skill's share of the state's."""
        shares = np.empty(len(states))
        for t, (skill, state) in enumerate(zip(skills.tolist(), states.tolist(), strict=True)):
            self.table *= self._decay
            self.table[skill, state] += 1
            shares[t] = self.table[skill, state] / self.table[:, state].sum()
        return np.log(shares)
