import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ExecutorService;
import java.util.stream.LongStream;
import org.apache.iceberg.AppendFiles;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.CatalogProperties;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.Files;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.ManifestContent;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.Metrics;
import org.apache.iceberg.PartitionKey;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.SnapshotUpdate;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.deletes.EqualityDeleteWriter;
import org.apache.iceberg.inmemory.InMemoryOutputFile;
import org.apache.iceberg.io.DataWriter;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.FileWriter;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.LocationProvider;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.relocated.com.google.common.util.concurrent.MoreExecutors;
import org.apache.iceberg.types.Conversions;
import org.apache.iceberg.types.Types;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.core.config.Configurator;

/**
 * Writes and describes the tables of the benchmark's cost cases, with Iceberg's Java library.
 *
 * <p>The arguments are a JDBC catalog's properties. Each line of input is a request: a verb, a table
 * and perhaps a number. It gets a line of JSON in answer, as worker.go expects. What the tables hold
 * is stated in library.go too, which checks their rows.
 */
public class Tables {
  /** The partition that holds small files. Only its files are on disk in a table of many files. */
  private static final int SMALL_DAY = 0;

  private static final int SMALL_FILES = 6;
  private static final int SMALL_FILE_ROWS = 1000;

  private final JdbcCatalog catalog;
  private final Map<TableIdentifier, Table> appendedTo = new HashMap<>();

  private Tables(Map<String, String> properties) {
    boolean local = !properties.containsKey(CatalogProperties.FILE_IO_IMPL);
    catalog = local ? new JdbcCatalog(unused -> new LocalFiles(), null, true) : new JdbcCatalog();
    catalog.initialize("sinter", properties);
  }

  public static void main(String[] args) throws IOException {
    Configurator.setRootLevel(Level.ERROR);
    Map<String, String> properties = new HashMap<>();
    for (int i = 0; i < args.length; i += 2) {
      properties.put(args[i], args[i + 1]);
    }
    Tables tables = new Tables(properties);

    ObjectMapper json = new ObjectMapper();
    System.out.println("{}");
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
    for (String line = requests.readLine(); line != null; line = requests.readLine()) {
      Map<String, Object> answer;
      try {
        answer = Map.of("Rows", List.of(tables.serve(line.split(" "))));
      } catch (IOException | RuntimeException e) {
        answer = Map.of("Error", e.toString());
      }
      System.out.println(json.writeValueAsString(answer));
    }
    System.exit(0);
  }

  private List<String> serve(String[] words) throws IOException {
    TableIdentifier name = TableIdentifier.parse(words[1]);
    if (words[0].equals("describe")) {
      return describe(catalog.loadTable(name));
    }
    int number = Integer.parseInt(words[2]);
    switch (words[0]) {
      case "files" -> writeFiles(create(name, 10, true), number);
      case "partitions" -> writePartitions(create(name, 0, true), number);
      case "upserts" -> writeUpserts(create(name, 0, false), number);
      case "history" -> writeHistory(create(name, 0, false), number);
      case "append" -> append(name, number);
      default -> throw new IllegalArgumentException("no request is named " + words[0]);
    }
    return List.of();
  }

  /** Creates a table of the columns day and id, and so many more, in place of any of that name. */
  private Table create(TableIdentifier name, int moreColumns, boolean partitioned) {
    Types.NestedField[] fields = new Types.NestedField[2 + moreColumns];
    fields[0] = Types.NestedField.optional(1, "day", Types.IntegerType.get());
    fields[1] = Types.NestedField.optional(2, "id", Types.LongType.get());
    for (int i = 2; i < fields.length; i++) {
      fields[i] = Types.NestedField.optional(i + 1, "value" + (i - 1), Types.LongType.get());
    }
    Schema schema = new Schema(fields);
    PartitionSpec spec = PartitionSpec.unpartitioned();
    if (partitioned) {
      spec = PartitionSpec.builderFor(schema).identity("day").build();
    }

    if (!catalog.namespaceExists(name.namespace())) {
      catalog.createNamespace(name.namespace());
    }
    catalog.dropTable(name, false);
    return catalog.createTable(name, schema, spec);
  }

  /** Fills a table with well-sized files that exist only in its manifests, and adds the small files. */
  private static void writeFiles(Table table, int count) throws IOException {
    int filesPerDay = 500;
    int filesPerCommit = Math.max(5000, count / 200);
    // Otherwise Spark's next commit would merge all manifests, and that would be most of its time.
    table.updateProperties().set(TableProperties.MANIFEST_MERGE_ENABLED, "false").commit();
    boolean huge = count > 1_000_000;
    if (huge) {
      table.updateProperties().set(TableProperties.MANIFEST_COMPRESSION_LEVEL, "1").commit();
    }

    for (int first = 0; first < count; first += filesPerCommit) {
      AppendFiles append = table.newFastAppend();
      for (int i = first; i < Math.min(count, first + filesPerCommit); i++) {
        append.appendFile(wellSizedFile(table, SMALL_DAY + 1 + i / filesPerDay, i));
      }
      append.commit();
    }
    if (huge) {
      table.updateProperties().remove(TableProperties.MANIFEST_COMPRESSION_LEVEL).commit();
    }

    // This gives an expiry a data file to delete, so it must find out that no snapshot still needs it.
    DataFile dropped = smallFile(table, 0);
    table.newFastAppend().appendFile(dropped).commit();
    table.newDelete().deleteFile(dropped).commit();
    appendSmallFiles(table);
  }

  /** Returns the entry of the nth file of 480 MiB, with metrics for every column but the partition's. */
  private static DataFile wellSizedFile(Table table, int day, long n) {
    long rows = 5_000_000;
    Map<Integer, Long> sizes = new HashMap<>();
    Map<Integer, Long> values = new HashMap<>();
    Map<Integer, Long> nulls = new HashMap<>();
    Map<Integer, ByteBuffer> lower = new HashMap<>();
    Map<Integer, ByteBuffer> upper = new HashMap<>();
    for (int id = 2; id <= table.schema().highestFieldId(); id++) {
      sizes.put(id, (43L << 20) + n % 997);
      values.put(id, rows);
      nulls.put(id, 0L);
      lower.put(id, Conversions.toByteBuffer(Types.LongType.get(), (n + 1) * rows + id));
      upper.put(id, Conversions.toByteBuffer(Types.LongType.get(), (n + 2) * rows + id - 1));
    }
    return DataFiles.builder(table.spec())
        .withPath(newLocation(table, day))
        .withFormat(FileFormat.PARQUET)
        .withPartition(partition(table, day))
        .withFileSizeInBytes(480L << 20)
        .withMetrics(new Metrics(rows, sizes, values, nulls, null, lower, upper))
        .build();
  }

  /** Gives each partition five files, which hold the ids below 50. A commit fills 1,000 partitions. */
  private static void writePartitions(Table table, int count) throws IOException {
    // The files leave out the partition's column, so that all partitions can have the same bytes.
    Schema schema = table.schema().select("id");
    Encoded[] templates = new Encoded[5];
    for (int i = 0; i < templates.length; i++) {
      templates[i] = encode(table, schema, LongStream.range(10 * i, 10 * i + 10).toArray());
    }

    for (int first = 0; first < count; first += 1000) {
      AppendFiles append = table.newFastAppend();
      for (int day = first; day < Math.min(count, first + 1000); day++) {
        for (Encoded template : templates) {
          append.appendFile(template.store(table, day));
        }
      }
      append.commit();
    }
  }

  /**
   * Commits upserts of 100 rows: the ids below 10, and the next 90. As in Flink's upsert mode, each
   * has an equality delete for all of its rows.
   */
  private static void writeUpserts(Table table, int count) throws IOException {
    DeferredCommits commits = new DeferredCommits(table);
    Table deferred = new BaseTable(commits, table.name());
    for (long i = 0; i < count; i++) {
      LongStream fresh = LongStream.range(10 + 90 * i, 100 + 90 * i);
      long[] ids = LongStream.concat(LongStream.range(0, 10), fresh).toArray();
      DataFile rows = encode(table, table.schema(), ids).store(table, SMALL_DAY);
      onThisThread(deferred.newRowDelta()).addRows(rows).addDeletes(equalityDeletes(table, ids)).commit();
    }
    commits.publish();
  }

  /** Gives a table so many snapshots. All are empty appends, but for those of the small files. */
  private static void writeHistory(Table table, int count) throws IOException {
    DeferredCommits commits = new DeferredCommits(table);
    Table deferred = new BaseTable(commits, table.name());
    for (int i = SMALL_FILES; i < count; i++) {
      onThisThread(deferred.newFastAppend()).commit();
    }
    appendSmallFiles(deferred);
    commits.publish();
  }

  /** Keeps a small commit off Java's thread pool, for which it would sleep 10 ms several times. */
  private static <T extends SnapshotUpdate<T>> T onThisThread(T update) {
    ExecutorService direct = MoreExecutors.newDirectExecutorService();
    return update.scanManifestsWith(direct).writeManifestsWith(direct, 1);
  }

  private static void appendSmallFiles(Table table) throws IOException {
    for (int i = 0; i < SMALL_FILES; i++) {
      table.newFastAppend().appendFile(smallFile(table, i * SMALL_FILE_ROWS)).commit();
    }
  }

  /** Commits one small file. Like a streaming writer it keeps the table loaded, and has Java's default retries. */
  private void append(TableIdentifier name, long firstId) throws IOException {
    Table table = appendedTo.computeIfAbsent(name, catalog::loadTable);
    table.newAppend().appendFile(smallFile(table, firstId)).commit();
  }

  /** Returns the counts of snapshots, manifests, data files, their rows, delete files and their rows. */
  private static List<String> describe(Table table) {
    long snapshots = ((HasTableOperations) table).operations().current().snapshots().size();
    List<ManifestFile> manifests = table.currentSnapshot().allManifests(table.io());
    long[] counts = {snapshots, manifests.size(), 0, 0, 0, 0};
    for (ManifestFile manifest : manifests) {
      int at = manifest.content() == ManifestContent.DATA ? 2 : 4;
      counts[at] += manifest.addedFilesCount() + manifest.existingFilesCount();
      counts[at + 1] += manifest.addedRowsCount() + manifest.existingRowsCount();
    }
    return LongStream.of(counts).mapToObj(Long::toString).toList();
  }

  private static DataFile smallFile(Table table, long firstId) throws IOException {
    long[] ids = LongStream.range(firstId, firstId + SMALL_FILE_ROWS).toArray();
    return encode(table, table.schema(), ids).store(table, SMALL_DAY);
  }

  /** A data file that is still in memory. */
  private record Encoded(DataFile entry, byte[] bytes) {
    /** Writes a copy into a partition, and returns the copy's entry. */
    DataFile store(Table table, int day) throws IOException {
      String location = newLocation(table, day);
      put(table, location, bytes);
      return DataFiles.builder(table.spec())
          .copy(entry)
          .withPath(location)
          .withPartition(partition(table, day))
          .build();
    }
  }

  private static Encoded encode(Table table, Schema schema, long[] ids) throws IOException {
    InMemoryOutputFile file = new InMemoryOutputFile();
    DataWriter<Record> writer =
        Parquet.writeData(file)
            .forTable(table)
            .schema(schema)
            .withPartition(partition(table, SMALL_DAY))
            .createWriterFunc(GenericParquetWriter::create)
            .build();
    writeRows(writer, schema, ids);
    return new Encoded(writer.toDataFile(), file.toByteArray());
  }

  private static DeleteFile equalityDeletes(Table table, long[] ids) throws IOException {
    Schema schema = table.schema().select("id");
    InMemoryOutputFile file = new InMemoryOutputFile(newLocation(table, SMALL_DAY));
    EqualityDeleteWriter<Record> writer =
        Parquet.writeDeletes(file)
            .forTable(table)
            .rowSchema(schema)
            .equalityFieldIds(schema.findField("id").fieldId())
            .createWriterFunc(GenericParquetWriter::create)
            .buildEqualityWriter();
    writeRows(writer, schema, ids);
    put(table, file.location(), file.toByteArray());
    return writer.toDeleteFile();
  }

  /** Writes a row for each id, which is the value of every column but day, and closes the writer. */
  private static void writeRows(FileWriter<Record, ?> writer, Schema schema, long[] ids) throws IOException {
    try (writer) {
      Record row = GenericRecord.create(schema);
      for (long id : ids) {
        for (Types.NestedField field : schema.columns()) {
          row.setField(field.name(), field.name().equals("day") ? (Object) SMALL_DAY : (Object) id);
        }
        writer.write(row);
      }
    }
  }

  private static PartitionKey partition(Table table, int day) {
    PartitionKey key = new PartitionKey(table.spec(), table.schema());
    if (table.spec().isPartitioned()) {
      key.set(0, day);
    }
    return key;
  }

  private static String newLocation(Table table, int day) {
    String folder = table.spec().isPartitioned() ? "/data/day=" + day : "/data";
    return table.location() + folder + "/00000-0-" + UUID.randomUUID() + ".parquet";
  }

  private static void put(Table table, String location, byte[] bytes) throws IOException {
    try (OutputStream out = table.io().newOutputFile(location).create()) {
      out.write(bytes);
    }
  }

  /** Local files without Hadoop, which starts a process for each file that it creates. */
  private static class LocalFiles implements FileIO {
    @Override
    public InputFile newInputFile(String location) {
      return Files.localInput(location);
    }

    @Override
    public OutputFile newOutputFile(String location) {
      return Files.localOutput(location);
    }

    @Override
    public void deleteFile(String location) {
      new java.io.File(location).delete();
    }
  }

  /**
   * Keeps a table's metadata in memory from one commit to the next. The manifests and their lists are
   * those of real commits, but 10,000 metadata files of up to 10,000 snapshots would fill 40 GB.
   */
  private static class DeferredCommits implements TableOperations {
    private final TableOperations stored;
    private TableMetadata current;

    DeferredCommits(Table table) {
      stored = ((HasTableOperations) table).operations();
      current = stored.current();
    }

    /** Writes the one metadata file, and points the catalog at it. */
    void publish() {
      stored.commit(stored.current(), current);
    }

    @Override
    public void commit(TableMetadata base, TableMetadata next) {
      // With changes pending, Java would leave all but the last snapshot out of the snapshot log.
      current = TableMetadata.buildFrom(next).discardChanges().build();
    }

    @Override
    public TableMetadata current() {
      return current;
    }

    @Override
    public TableMetadata refresh() {
      return current;
    }

    @Override
    public FileIO io() {
      return stored.io();
    }

    @Override
    public String metadataFileLocation(String name) {
      return stored.metadataFileLocation(name);
    }

    @Override
    public LocationProvider locationProvider() {
      return stored.locationProvider();
    }
  }
}
