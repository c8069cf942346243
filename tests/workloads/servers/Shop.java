import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.LinkedList;

/** A web shop with many sessions, whose /logout calls the collector. */
public class Shop {
	static final LinkedList<Object> sessions = new LinkedList<>();

	static void dropSession() {
		sessions.removeFirst();
		System.gc();
	}

	static void serve(HttpExchange exchange) throws IOException {
		try (exchange) {
			if (exchange.getRequestURI().getPath().equals("/logout"))
				dropSession();
			exchange.sendResponseHeaders(200, -1);
		}
	}

	public static void main(String[] arguments) throws IOException {
		int port = Integer.parseInt(arguments[0]);

		while (sessions.size() < 1_000_000)
			sessions.add(new Object());

		HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", port), 64);

		server.createContext("/", Shop::serve);
		server.start();
	}
}
