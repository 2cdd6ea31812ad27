"""The tasks of the `tasks` benchmark. Half are asked in English and half in Chinese."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Task:
    """A request, the project that it is made in, and the program that judges the result."""

    name: str
    prompt: str
    files: dict[str, str]
    judge: str  # Python, run in the project with the model's answer on standard input; it passes by exiting 0


_PRINTS = """\
import subprocess, sys
def prints(*command):
    return subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True).stdout
"""

TASKS = [
    Task(
        "new-script",
        "Create squares.py that prints the squares of 1 to 5, one on each line.",
        {"README.md": "# Exercises\n"},
        _PRINTS + "assert prints('squares.py').split() == ['1', '4', '9', '16', '25']",
    ),
    Task(
        "name-error",
        "python greet.py fails with a NameError. Fix it.",
        {"greet.py": 'def greet(name):\n    return "Hello, " + nmae\n\n\nprint(greet("world"))\n'},
        _PRINTS + "assert prints('greet.py') == 'Hello, world\\n'",
    ),
    Task(
        "failing-test",
        "The test in test_stats.py fails. Fix the bug in stats.py, and leave the test as it is.",
        {
            "stats.py": "def mean(values):\n    return sum(values) / (len(values) - 1)\n",
            "test_stats.py": "import unittest\n\nfrom stats import mean\n\n\n"
            "class MeanTest(unittest.TestCase):\n    def test_mean(self):\n"
            "        self.assertEqual(mean([2, 4, 6]), 4)\n",
        },
        "from stats import mean\nassert (mean([2, 4, 6]), mean([5]), mean([1, 2])) == (4, 5, 1.5)\n"
        "assert 'mean([2, 4, 6]), 4)' in open('test_stats.py').read()",
    ),
    Task(
        "json-setting",
        "Set the port in config.json to 9090.",
        {"config.json": '{\n  "host": "localhost",\n  "port": 8080,\n  "workers": 4\n}\n'},
        "import json\n"
        "assert json.load(open('config.json')) == {'host': 'localhost', 'port': 9090, 'workers': 4}",
    ),
    Task(
        "rename",
        "Rename the function calc to total_price, everywhere in this project.",
        {
            "shop.py": "def calc(price, count):\n    return price * count\n",
            "main.py": "from shop import calc\n\nprint(calc(3, 4))\n",
        },
        _PRINTS + "import shop\nassert shop.total_price(2, 5) == 10 and not hasattr(shop, 'calc')\n"
        "assert prints('main.py') == '12\\n'",
    ),
    Task(
        "find-value",
        "What value does MAX_RETRIES have in this project?",
        {
            "app/client.py": "from app.limits import MAX_RETRIES\n\nATTEMPTS = MAX_RETRIES + 1\n",
            "app/limits.py": "TIMEOUT = 30\nMAX_RETRIES = 17\n",
        },
        "import re, sys\nassert re.search(r'(?<![0-9])17(?![0-9])', sys.stdin.read())",
    ),
    Task(
        "add-function",
        "在 units.py 里加一个函数 to_kelvin(celsius)，把摄氏度换算成开尔文。",
        {"units.py": "def to_fahrenheit(celsius):\n    return celsius * 9 / 5 + 32\n"},
        "from units import *\nassert abs(to_kelvin(25) - 298.15) < 1e-6 and to_fahrenheit(100) == 212",
    ),
    Task(
        "off-by-one",
        "count.py 应该打印 1 到 10，现在少了最后一个数，请修复。",
        {"count.py": "for number in range(1, 10):\n    print(number)\n"},
        _PRINTS + "assert prints('count.py').split() == [str(n) for n in range(1, 11)]",
    ),
    Task(
        "yaml-setting",
        "把 train.yaml 里的学习率改成 0.0005，其他不要动。",
        {"train.yaml": "# 训练参数\r\nepochs: 20\r\nlr: 0.001\r\nbatch_size: 64\r\n"},
        "import yaml\ndata = open('train.yaml', 'rb').read()\n"
        "assert yaml.safe_load(data) == {'epochs': 20, 'lr': 0.0005, 'batch_size': 64}\n"
        "assert data.startswith('# 训练参数\\r\\n'.encode())",
    ),
    Task(
        "csv-script",
        "写一个 total.py，读取 scores.csv，只打印分数那一列的总和。",
        {"scores.csv": "sample,score\na,12\nb,30\nc,7\n"},
        _PRINTS + "assert float(prints('total.py')) == 49\n"
        "open('scores.csv', 'a').write('d,1\\n')\nassert float(prints('total.py')) == 50",
    ),
    Task(
        "move-file",
        "把 实验记录.md 移到 notes 目录下。",
        {"实验记录.md": "第一次：失败\n第二次：成功\n", "notes/README.md": "笔记\n"},
        "import os\nassert not os.path.exists('实验记录.md')\n"
        "assert open('notes/实验记录.md', encoding='utf-8').read() == '第一次：失败\\n第二次：成功\\n'",
    ),
    Task(
        "run-and-tell",
        "运行 checksum.py，告诉我它输出的数字。",
        {"checksum.py": 'import zlib\n\nprint(zlib.crc32(b"sample") % 100000)\n'},
        _PRINTS + "assert prints('checksum.py').strip() in sys.stdin.read().replace(',', '')",
    ),
]
