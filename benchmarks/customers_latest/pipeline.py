"""by_hand.py as a Spark Declarative Pipeline. It writes its counts to a third table."""

from pyspark import pipelines
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

spark = SparkSession.active()
schema = """CUSTOMER_ID int, CUSTOMER_NAME string, CUSTOMER_CITY string, EMAIL string, SEGMENT string,
    BALANCE decimal(12,2), ORDERS int, DATE date, _corrupt_record string"""
path = str(spark.conf.get("benchmark.input"))
records = spark.read.csv(path, schema, header=True, escape='"', dateFormat="yyyyMMdd")


@pipelines.materialized_view(format="delta")
def customers() -> DataFrame:
    good = records.withColumn("position", F.monotonically_increasing_id()).where("_corrupt_record IS NULL")
    newest = Window.partitionBy("CUSTOMER_ID", "CUSTOMER_NAME").orderBy(F.desc("DATE"), F.desc("position"))
    ranked = good.withColumn("rank", F.row_number().over(newest))
    return ranked.where("rank = 1").drop("rank", "position", "_corrupt_record")


@pipelines.materialized_view(format="parquet")
def rejects() -> DataFrame:
    return records.where("_corrupt_record IS NOT NULL")


@pipelines.materialized_view(format="parquet")
def counts() -> DataFrame:
    return records.agg(F.count("*").alias("records"))
