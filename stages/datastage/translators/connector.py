"""The database connectors, which keep their settings in one XML document."""

from __future__ import annotations

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from stages.datastage.design import Part
from stages.datastage.draft import Options, given
from stages.datastage.properties import Properties, Unsupported
from stages.datastage.readers.markup import parse_xml
from stages.datastage.readers.records import DamagedExport
from stages.datastage.step import NONE, ONE, UP_TO_ONE, Step
from stages.datastage.translators.tables import (
    add_source,
    add_target,
    connection,
    sql,
    statements,
    written_by_hand,
)

KINDS = {
    f"{name}ConnectorPX": name.lower()
    for name in ("Oracle", "DB2", "ODBC", "JDBC", "Snowflake", "Teradata", "Netezza", "Greenplum", "DRS")
}
_ALIKE = ("oracle", "db2", "odbc")
"""These number their write modes in the same way. Of the others, only insert is known."""
_PLUMBING = (
    *("VariantName", "VariantLibrary", "VariantVersion", "SupportedVariants", "SupportedVariantsLibraries"),
    *("SupportedVariantsVersions", "Orientation", "RejectFromLink", "RejectThreshold", "RejectNumber"),
    *("RejectUsesPercentage", "ConnectorName", "Engine", "Context", "ConnectionString", "Username"),
    *("Password", "supportedTransactionModel", "SchemaFormat"),
)
_TUNING = (
    *("Session", "Transaction", "Logging", "Java", "ApplicationFailoverControl", "ReOptimization"),
    *("LockWaitMode", "PrefixForExpressionColumns", "EnablePartitionedReads", "EnablePartitioning"),
    *("Tables", "Columns", "Parameters", "WhereClause", "FailOnError", "TableActionFirst", "MigratedJob"),
    *("GenerateCreateStatement", "GenerateDropStatement", "GenerateTruncateStatement", "EnableQuotedIDs"),
    *("BulkLoad", "IndexMaintenance", "Reconnect", "Disconnect", "AtomicExecution", "Limit", "UseETSource"),
)
"""Settings, with all that is nested in them, that change no row."""
_ACTIONS = {"0": "append", "1": "append", "2": "overwrite", "3": "overwrite"}


def connector(step: Step) -> None:
    step.expect(*((ONE, UP_TO_ONE) if step.inputs else (NONE, ONE)))
    node, kind = step.node, KINDS[step.node.type]
    pin = node.inputs[0].end if step.inputs else node.outputs[0].start
    usage, address = _settings([node, pin])
    for part in (node, pin):
        # Such a property only tells where in the XML a setting is; a copy of the setting is in the MetaBag.
        pointers = [
            name for name, value in part.properties.items() if value.startswith(("/Connection/", "/Usage/"))
        ]
        part.properties.ignore(*_PLUMBING, *pointers)
        part.meta.ignore(*_PLUMBING, *pointers)
    if pin.properties.get("lookup\\type") == "sparse":
        raise Unsupported("it is queried once for each row; make it a normal lookup")
    options: Options = {"connection": connection(step, kind, address)}
    if step.inputs:
        _target(step, usage, options, kind)
    else:
        _source(step, usage, options)
    for name in usage.unread():
        step.refuse(f"the setting {name} has no translation")


def _settings(parts: list[Part]) -> tuple[Properties, str]:
    """The settings that are on, by their own names, and what the database is called."""
    values: dict[str, str] = {}
    address = ""
    for text in filter(None, (part.properties.get("XMLProperties") for part in parts)):
        try:
            root = parse_xml(text, "")
        except DamagedExport:
            raise Unsupported("its XMLProperties cannot be read") from None
        found = (root.findtext(f"Connection/{tag}") for tag in ("Database", "DataSource", "Server"))
        address = address or next(filter(None, found), "")
        values |= {name: value for usage in root.findall("Usage") for name, value in _switched_on(usage)}
    return Properties(values), address


def _switched_on(parent: Element) -> Iterator[tuple[str, str]]:
    for element in parent:
        value = (element.text or "").strip()
        if element.tag not in _TUNING and value != "0":
            yield element.tag, value
            yield from _switched_on(element)


def _source(step: Step, usage: Properties, options: Options) -> None:
    generated, table, query = usage.get("GenerateSQL"), usage.get("TableName"), usage.get("SelectStatement")
    options |= {"table": step.text(table)} if generated else {"query": sql(step, query, "its query")}
    if any(_around(step, usage).values()):
        step.refuse("it runs SQL before or after it reads; only a target can")
    add_source(step, step.node.outputs[0], options)


def _target(step: Step, usage: Properties, options: Options, kind: str) -> None:
    modes = {"": "insert"} | ({"3": "upsert", "4": "upsert"} if kind in _ALIKE else {})
    modes |= {"6": "insert"} if kind == "oracle" else {}
    if (mode := modes.get(usage.get("WriteMode"))) is None:
        raise Unsupported(f"write mode {usage.get('WriteMode')[:20]} is not an insert or an upsert")
    action = usage.choice("TableAction", _ACTIONS, "0")
    flow, table, generated = step.inputs[0], usage.get("TableName"), usage.get("GenerateSQL")
    insert, update = usage.get("InsertStatement"), usage.get("UpdateStatement")
    if insert and not generated:
        flow, how = written_by_hand(step, insert, update if mode == "upsert" else "")
    else:
        keys = [column.name for column in step.node.inputs[0].columns if column.is_key]
        how = {"table": step.text(table), "mode": "append"}
        how |= {"mode": "upsert", "keys": keys} if mode == "upsert" else {}
    if action == "overwrite":
        if mode == "upsert":
            raise Unsupported("it empties the table and then upserts; remove duplicates, and overwrite")
        how["mode"] = action
    add_target(step, flow, options | how | given(**_around(step, usage)))


def _around(step: Step, usage: Properties) -> Options:
    usage.ignore("BeforeAfter")
    return {
        "before_sql": statements(step, usage.get("BeforeSQL"), "its before SQL"),
        "after_sql": statements(step, usage.get("AfterSQL"), "its after SQL"),
    }
