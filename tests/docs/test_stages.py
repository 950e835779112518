"""The examples of docs/datastage-stages.md that are not jobs by themselves, or that need their data."""

import re
import textwrap
from datetime import date
from decimal import Decimal

from tests.support.checkout import ROOT

PAGE = (ROOT / "docs" / "datastage-stages.md").read_text()


def examples(heading):
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"^```\w+\n(.*?)^```", section, re.M | re.S)


def after_the_sales_job(project, more, last):
    """The rows of the stage `last`, which is among `more` stages added to the page's first job."""
    project.write("data/customers.csv", "ID,NAME,CITY\n1,Ann,Oslo\n2,Bo,Bern\n")
    project.write("data/shop.csv", "CUSTOMER_ID,AMOUNT\n1,150\n2,20\n")
    project.write("data/web.csv", "CUSTOMER_ID,AMOUNT\n2,30\n")
    more += f"result: {{type: SequentialFile, from: {last}, path: out/result.csv}}\n"
    project.run(examples("Join, Merge and Funnel")[0] + textwrap.indent(more, "  "))
    return (project.root / "out/result.csv").read_text().splitlines()[1:]


def test_sql_and_python(project):
    stages, rules = examples("Sql and Python")
    project.write("rules.py", rules)
    assert sorted(after_the_sales_job(project, stages, "scored")) == ["Bern,30.00,false", "Oslo,150.00,true"]


def test_a_shared_container(project):
    container, stage = examples("Shared containers")
    project.write("shared/top.yml", container)
    assert after_the_sales_job(project, stage, "top_cities") == ["Oslo,1,150.00,150.00", "Bern,2,50.00,25.00"]


def test_column_import(project):
    project.write("data/orders.dat", "H||20240201\nD||2.5||20240131\nT||1\n")
    project.run(examples("ColumnImport")[0])
    assert project.values("saved") == [("D", Decimal("2.50"), date(2024, 1, 31))]
