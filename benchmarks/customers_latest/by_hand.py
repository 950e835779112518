"""The latest row of each customer into Delta, the unreadable records into a file, and the counts."""

from pyspark.sql import Window
from pyspark.sql import functions as F

from benchmarks.by_hand import start

spark, params, warehouse, maybe_cache = start()

more = "".join(f"X{number} string, " for number in range(int(params.get("more_columns", 0))))
schema = f"""CUSTOMER_ID int, CUSTOMER_NAME string, CUSTOMER_CITY string, EMAIL string, SEGMENT string,
    BALANCE decimal(12,2), ORDERS int, DATE date, {more}_corrupt_record string"""
position = F.monotonically_increasing_id()
if params.get("many_files"):  # Spark reads the largest first, and a tie must go to the last by name.
    position = F.struct("_metadata.file_name", position)
records = spark.read.csv(params["input"], schema, header=True, escape='"', dateFormat="yyyyMMdd")
records = maybe_cache(records.withColumn("position", position))
good = records.where("_corrupt_record IS NULL").drop("_corrupt_record")
bad = records.where("_corrupt_record IS NOT NULL").drop("position")

newest = Window.partitionBy("CUSTOMER_ID", "CUSTOMER_NAME").orderBy(F.desc("DATE"), F.desc("position"))
latest = good.withColumn("rank", F.row_number().over(newest)).where("rank = 1").drop("rank")

if params.get("to_file"):
    latest.repartition(1).sortWithinPartitions("position").drop("position").write.csv(
        "out/current", header=True
    )
    kept = spark.read.text("out/current").count() - 1
else:
    latest.drop("position").write.format("delta").mode("overwrite").save(f"{warehouse}/crm.customers")
    kept = spark.read.format("delta").load(f"{warehouse}/crm.customers").count()
bad.coalesce(1).write.mode("overwrite").csv("out/rejects", header=True)

read = records.count()
rejected = spark.read.csv("out/rejects", header=True).count()
print(
    {"customers": read - rejected, "rejects": rejected, "latest": kept, "duplicates": read - rejected - kept}
)
