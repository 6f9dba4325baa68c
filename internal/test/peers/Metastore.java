import java.net.InetSocketAddress;
import java.nio.file.Path;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.IHMSHandler;
import org.apache.hadoop.hive.metastore.RetryingHMSHandler;
import org.apache.hadoop.hive.metastore.TSetIpAddressProcessor;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/** Serves a Hive Metastore on loopback, which Hive's own main cannot, until its input ends. */
public class Metastore {
  public static void main(String[] args) throws Exception {
    HiveConf.setHiveSiteLocation(Path.of("hive-site.xml").toUri().toURL());
    HiveConf conf = new HiveConf();
    TxnDbUtil.prepDb(conf);
    IHMSHandler handler = RetryingHMSHandler.getProxy(conf, new HiveMetaStore.HMSHandler("peer", conf, false), false);
    TServerSocket socket = new TServerSocket(new InetSocketAddress("127.0.0.1", 0));
    TThreadPoolServer server = new TThreadPoolServer(new TThreadPoolServer.Args(socket).processor(new TSetIpAddressProcessor<>(handler)));
    new Thread(server::serve).start();
    System.err.println("listening on 127.0.0.1:" + socket.getServerSocket().getLocalPort());
    System.in.readAllBytes();
    Runtime.getRuntime().halt(0);
  }
}
