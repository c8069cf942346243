import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Chores PORT [OBJECTS]: /item takes a monitor and a lock. /monitor, /lock and /gc give
 * the thread "chores" work that holds requests up, and are answered once it has begun.
 */
public class Chores {
    static final ReentrantLock LOCK = new ReentrantLock();
    static final Semaphore ORDERED = new Semaphore(0), BEGUN = new Semaphore(0);
    static volatile String chore;
    static Object[] kept;
    static long sink;

    static void compute(long nanoseconds) {
        for (long end = System.nanoTime() + nanoseconds; System.nanoTime() < end; )
            for (int i = 0; i < 1000; i++)
                sink = sink * 31 + i;
    }

    static synchronized void reloadCache() {
        BEGUN.release();
        compute(300_000_000);
    }

    static void rebuildIndex() {
        LOCK.lock();
        BEGUN.release();
        compute(300_000_000);
        LOCK.unlock();
    }

    static void compactHeap() {
        BEGUN.release();
        System.gc();
    }

    static void doChores() {
        while (true) {
            ORDERED.acquireUninterruptibly();
            switch (chore) {
                case "/monitor" -> reloadCache();
                case "/lock" -> rebuildIndex();
                default -> compactHeap();
            }
        }
    }

    static synchronized void readCache() {
        sink++;
    }

    static void readIndex() {
        LOCK.lock();
        LOCK.unlock();
    }

    static void handle(HttpExchange exchange) throws IOException {
        String path = exchange.getRequestURI().getPath();
        if (path.equals("/item")) {
            readCache();
            readIndex();
        } else {
            chore = path;
            ORDERED.release();
            BEGUN.acquireUninterruptibly();
        }
        exchange.sendResponseHeaders(200, 2);
        exchange.getResponseBody().write("ok".getBytes());
        exchange.close();
    }

    public static void main(String[] arguments) throws IOException {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        kept = new Object[arguments.length > 1 ? Integer.parseInt(arguments[1]) : 0];
        java.util.Arrays.setAll(kept, i -> new int[1]);
        new Thread(Chores::doChores, "chores").start();
        HttpServer server =
            HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])), 50);
        server.createContext("/", Chores::handle);
        server.setExecutor(Executors.newFixedThreadPool(4));
        server.start();
    }
}
