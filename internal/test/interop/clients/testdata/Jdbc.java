import java.io.RandomAccessFile;
import java.math.BigDecimal;
import java.nio.file.*;
import java.sql.*;
import java.time.*;
import java.util.*;
import java.util.concurrent.*;

/** Checks a JDBC driver against Sinter. The arguments are a URL, a table of small files and an empty one like kinds. */
public class Jdbc {
  static final Map<String, Object> VALUES = new LinkedHashMap<>();

  static {
    VALUES.put("id", 1);
    VALUES.put("flag", true);
    VALUES.put("big", -9223372036854775807L);
    VALUES.put("single", 1.5f);
    VALUES.put("wide", 0.1 + 0.2);
    VALUES.put("exact", new BigDecimal("12345678901234567890123456789.000000001"));
    VALUES.put("day", LocalDate.parse("1969-12-31"));
    VALUES.put("clock", LocalTime.parse("23:59:58.000005"));
    VALUES.put("wall", LocalDateTime.parse("2024-02-29T01:02:03.000004"));
    VALUES.put("instant", LocalDateTime.parse("2040-01-01T00:00:00.5"));
    VALUES.put("words", "na\u00efve \ud83e\uddca 'q'");
    VALUES.put("uid", "123e4567-e89b-12d3-a456-426614174000");
    VALUES.put("bytes", new byte[] {0, -1, '\'', '\\'});
    VALUES.put("list", "[1, 2]");
    VALUES.put("pairs", "{\"k\": 9007199254740993}");
    VALUES.put("nest", "{\"a\": \"\u00e9\"}");
  }

  public static void main(String[] args) throws Exception {
    try (Connection c = DriverManager.getConnection(args[0]);
        Connection other = DriverManager.getConnection(args[0])) {
      browse(c.getMetaData());
      read(c, "kinds");
      write(c, args[2]);
      cancel(c, other, args[1]);
      maintain(c, args[1]);
    }
  }

  static void browse(DatabaseMetaData meta) throws SQLException {
    equal(true, column(meta.getCatalogs(), "TABLE_CAT").contains("shop"));
    equal(List.of("kinds"), column(meta.getTables("shop", null, "kin%", new String[] {"TABLE"}), "TABLE_NAME"));
    equal(List.copyOf(VALUES.keySet()), column(meta.getColumns("shop", null, "kinds", "%"), "COLUMN_NAME"));
    equal(List.of("the key"), column(meta.getColumns("shop", null, "kinds", "id"), "REMARKS"));
    equal(List.of("NO"), column(meta.getColumns("shop", null, "kinds", "id"), "IS_NULLABLE"));
    equal(List.of("" + Types.DECIMAL), column(meta.getColumns("shop", null, "kinds", "exact"), "DATA_TYPE"));
    equal(List.of("38"), column(meta.getColumns("shop", null, "kinds", "exact"), "COLUMN_SIZE"));
    equal(List.of("9"), column(meta.getColumns("shop", null, "kinds", "exact"), "DECIMAL_DIGITS"));
    equal(List.of("" + Types.TIMESTAMP), column(meta.getColumns("shop", null, "kinds", "wall"), "DATA_TYPE"));
    equal(List.of(), column(meta.getPrimaryKeys("shop", null, "kinds"), "COLUMN_NAME"));
    equal(List.of(), column(meta.getImportedKeys("shop", null, "kinds"), "FK_NAME"));
    equal(List.of(), column(meta.getIndexInfo("shop", null, "kinds", false, true), "INDEX_NAME"));
    equal(true, meta.getSQLKeywords().contains("ZEROFILL"));

    equal(true, column(meta.getProcedures("system", null, "%"), "PROCEDURE_NAME").contains("rewrite_data_files"));
    equal(List.of("table", "older_than", "retain_last"),
        column(meta.getProcedureColumns("system", null, "expire_snapshots", "%"), "COLUMN_NAME").subList(0, 3));
    equal(List.of("" + Types.INTEGER),
        column(meta.getProcedureColumns("system", null, "expire_snapshots", "retain_last"), "DATA_TYPE"));
  }

  static void read(Connection c, String table) throws SQLException {
    try (PreparedStatement s = c.prepareStatement("SELECT * FROM " + table + " WHERE id < ? ORDER BY id")) {
      s.setInt(1, 3);
      ResultSet rows = s.executeQuery();
      ResultSetMetaData meta = rows.getMetaData();
      int exact = rows.findColumn("exact");
      equal(List.of(38, 9), List.of(meta.getPrecision(exact), meta.getScale(exact)));
      equal(List.of("shop", table.replace("shop.", "")), List.of(meta.getCatalogName(1), meta.getTableName(1)));
      equal(true, meta.isSigned(1));
      equal(true, rows.next());
      for (var want : VALUES.entrySet()) {
        equal(want.getValue(), rows.getObject(want.getKey(), want.getValue().getClass()));
      }
      for (String name : List.of("id", "flag", "big", "single", "wide", "exact", "words", "uid", "bytes", "list")) {
        equal(VALUES.get(name), rows.getObject(name));
      }
      equal(true, rows.next());
      for (int i = 2; i <= VALUES.size(); i++) {
        equal(null, rows.getObject(i));
      }
    }
  }

  /** Binds every type in a batch, in a transaction, and reads the rows back a few at a time. */
  static void write(Connection c, String table) throws SQLException {
    final int count = 50;
    c.setAutoCommit(false);
    try (PreparedStatement s = c.prepareStatement("INSERT INTO " + table + " VALUES (?" + ", ?".repeat(VALUES.size() - 1) + ")")) {
      for (int id = 1; id <= count; id++) {
        int i = 0;
        for (Object value : VALUES.values()) {
          s.setObject(++i, id == 2 ? null : value);
        }
        s.setInt(1, id);
        s.addBatch();
      }
      equal(count, s.executeBatch().length);
    }
    c.commit();
    c.setAutoCommit(true);
    equal(1, column(c.createStatement().executeQuery("SELECT * FROM " + table + ".snapshots"), "snapshot_id").size());
    read(c, table);
    try (PreparedStatement s = c.prepareStatement("SELECT id FROM " + table)) {
      s.setFetchSize(7);
      equal(count, column(s.executeQuery(), "id").size());
      if (c.getMetaData().getURL().startsWith("jdbc:mysql:")) {
        s.setFetchSize(Integer.MIN_VALUE);
        equal(count, column(s.executeQuery(), "id").size());
      }
    }
  }

  /** Cancels a rewrite that has begun. A pipe in the place of the table's manifest list holds it up until then. */
  static void cancel(Connection c, Connection other, String table) throws Exception {
    String newest = "SELECT manifest_list FROM " + table + ".snapshots ORDER BY committed_at DESC";
    Path list = Path.of(column(c.createStatement().executeQuery(newest), "manifest_list").get(0).replaceFirst("^file:", ""));
    Path aside = Files.move(list, Path.of(list + ".aside"));
    equal(0, new ProcessBuilder("mkfifo", list.toString()).start().waitFor());
    try (CallableStatement call = c.prepareCall("{call system.rewrite_data_files(?, options => map('rewrite-all', 'true'))}")) {
      call.setString(1, table);
      FutureTask<Boolean> running = new FutureTask<>(call::execute);
      new Thread(running).start();
      String job = "SELECT id FROM sinter.jobs WHERE state = 'running' AND table_name = '" + table + "'";
      while (!running.isDone() && column(other.createStatement().executeQuery(job), "id").isEmpty()) {
        Thread.sleep(10);
      }
      call.cancel();
      try (RandomAccessFile unblocking = new RandomAccessFile(list.toFile(), "rw")) {
        Files.move(aside, list, StandardCopyOption.REPLACE_EXISTING);
        running.get();
        throw new AssertionError("the call was not cancelled");
      } catch (ExecutionException e) {
        if (!e.getCause().getMessage().matches("(?s).*(cancel|interrupt).*")) {
          throw e;
        }
      }
    }
    equal(3, column(c.createStatement().executeQuery(newest), "manifest_list").size());
  }

  static void maintain(Connection c, String table) throws SQLException {
    try (PreparedStatement s = c.prepareStatement("ALTER TABLE " + table + " COMPACT WHERE id < ?")) {
      s.setLong(1, 3);
      equal(2, s.executeUpdate());
    }
    try (CallableStatement call = c.prepareCall("{call ancestors_of(?)}")) {
      call.setString(1, table);
      equal(4, column(call.executeQuery(), "snapshot_id").size());
    }
    try (CallableStatement call = c.prepareCall("{call system.expire_snapshots(table => ?, retain_last => ?)}")) {
      call.setString(1, table);
      call.setInt(2, 1);
      equal(List.of("0"), column(call.executeQuery(), "deleted_data_files_count"));
    }
    try (CallableStatement call = c.prepareCall("{call system.expire_snapshots(?, ?, ?)}")) {
      call.setInt("retain_last", 1);
      call.setTimestamp("older_than", Timestamp.from(Instant.now().plusSeconds(3600)));
      call.setString("table", table);
      equal(true, call.execute());
      equal(List.of("2"), column(call.getResultSet(), "deleted_data_files_count"));
    }
  }

  static List<String> column(ResultSet rows, String name) throws SQLException {
    try (rows) {
      List<String> values = new ArrayList<>();
      while (rows.next()) {
        values.add(rows.getString(name));
      }
      return values;
    }
  }

  static void equal(Object want, Object got) {
    if (!Objects.deepEquals(want, got)) {
      throw new AssertionError("want " + want + ", got " + got);
    }
  }
}
