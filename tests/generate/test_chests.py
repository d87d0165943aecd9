import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

import chronicle
from chronicle.gym import ChestsEnv

ABSENCE = "chronicle quiet[?k] { event(a[k=?k, n=?n] where ?n > 3, T) noevent(b[k=?k], (T, T + 5)) }"


def play(env, seed, follow):
    recognizer, total, over = chronicle.Recognizer(env.rules, lateness=0), 0, False
    observation, info = env.reset(seed=seed)
    env.action_space.seed(seed)
    while not over:
        assert observation in env.observation_space
        names = {result.name for result in recognizer.feed([info["event"]])}
        buttons = [
            name in names and not opened for name, opened in zip(env.chests, observation["open"], strict=True)
        ]
        observation, reward, won, cut, info = env.step(buttons if follow else env.action_space.sample())
        total, over = total + reward, won or cut
    return total


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_checker():
    check_env(gymnasium.make("chronicle/Chests-v0", events=2).unwrapped)


@pytest.mark.parametrize(
    "settings",
    [
        {"events": 1},
        {"events": 8, "noise": 0.3, "chances": 1},
        {"events": 16, "chests": 2, "chances": 1},
        {"rules": chronicle.compile(ABSENCE), "near_misses": 5},
    ],
)
def test_following_the_recognizer_earns_the_full_reward_and_chance_does_not(settings):
    env = ChestsEnv(**settings)
    assert play(env, 0, follow=True) == len(env.chests)
    assert sum(play(env, seed, follow=False) for seed in (0, 1)) < len(env.chests)


def test_rules_without_a_chronicle_are_refused():
    with pytest.raises(ValueError, match="no public chronicle"):
        ChestsEnv(chronicle.compile("state on { initiated { event(a, T) } }"))


def test_a_start_that_is_no_time_is_not_shown_as_one():
    env = ChestsEnv(chronicle.compile("chronicle c { event(a[start=cold], T) }"), noise=0)
    observation, info = env.reset(seed=0)
    assert list(observation["times"]) == [info["event"]["time"]] * 2


def test_a_missed_press_costs():
    env = ChestsEnv(chests=1, events=1, noise=0)
    env.reset(seed=0)
    assert env.step([0])[1] == -1
