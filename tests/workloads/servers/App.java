import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.concurrent.Executors;

public class App {
	static void serve(HttpExchange exchange) throws IOException {
		String[] parts = exchange.getRequestURI().getPath().split("/sleep/");

		try (exchange) {
			if (parts.length > 1)
				Thread.sleep(Integer.parseInt(parts[1]));
			exchange.sendResponseHeaders(200, 2);
			exchange.getResponseBody().write("ok".getBytes());
		} catch (InterruptedException interruption) {
			throw new IOException(interruption);
		}
	}

	public static void main(String[] arguments) throws IOException {
		System.setProperty("sun.net.httpserver.nodelay", "true");

		int port = Integer.parseInt(arguments[0]);
		HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", port), 64);

		server.createContext("/", App::serve);
		server.setExecutor(Executors.newFixedThreadPool(4));
		server.start();
	}
}
