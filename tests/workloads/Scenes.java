import java.lang.invoke.MethodHandles;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Plays the scene that is named, on a thread called "scene", and prints what the VM saw of it. */
public class Scenes {
    static long sink;
    static boolean reports;

    static long cpuTime() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }

    static void report(String name) {
        StringBuilder line = new StringBuilder("stack ").append(name);
        for (StackTraceElement frame : new Throwable().getStackTrace())
            line.append(' ').append(frame.getClassName()).append('.').append(frame.getMethodName())
                .append(':').append(frame.getLineNumber());
        System.out.println(line);
    }

    static void spin(String name, int rounds) {
        if (reports)
            report(name);
        long value = sink;
        for (int i = 0; i < rounds; i++)
            value = value * 31 + (value >>> 7);
        sink = value;
    }

    static void heavy() {
        spin("heavy", 300_000);
    }

    static void light() {
        spin("light", 100_000);
    }

    static void middle() {
        heavy();
    }

    static void descend(int depth) {
        if (depth > 0)
            descend(depth - 1);
        else
            spin("deep", 1_000_000);
    }

    /** Calls that are so short that most of their time is in prologues, epilogues and stubs. */
    interface Step { long next(long value); }
    static class Add implements Step { public long next(long value) { return value + 3; } }
    static class Mix implements Step { public long next(long value) { return value ^ 9; } }
    static class Turn implements Step { public long next(long value) { return -value; } }
    static final Step[] STEPS = {new Add(), new Mix(), new Turn()};
    static final long[] FROM = new long[64], TO = new long[64];

    static void chatter() {
        for (int i = 0; i < 10_000; i++) {
            sink = STEPS[i % 3].next(sink);
            if (i % 16 == 0)
                System.arraycopy(FROM, 0, TO, 0, 32 + (i & 31));
            if (i % 64 == 0)
                sink += System.nanoTime();
        }
    }

    static void play(String scene) {
        if (scene.equals("deep")) {
            descend(500);
        } else if (scene.equals("calls")) {
            chatter();
        } else {
            middle();
            light();
        }
    }

    static void repeat(String scene, long nanoseconds) {
        long end = cpuTime() + nanoseconds;
        for (boolean last = false; !last; ) {
            reports = last = cpuTime() > end;
            play(scene);
        }
    }

    /** Its copies differ only in name, so each fits where the one before was. */
    public static class Tenant0000 implements Runnable {
        public void run() {
            long value = 1;
            for (int i = 0; i < 20_000; i++)
                value = value * 31 + (value >>> 7);
            System.setProperty("value", value == 0 ? "0" : "1");
        }
    }

    static void visit(byte[] original, int number) throws Exception {
        String name = String.format("Tenant%04d", number);
        byte[] renamed = new String(original, StandardCharsets.ISO_8859_1)
            .replace("Tenant0000", name).getBytes(StandardCharsets.ISO_8859_1);
        Runnable tenant = (Runnable) MethodHandles.lookup().defineHiddenClass(renamed, true)
            .lookupClass().getConstructor().newInstance();
        long start = System.nanoTime();
        for (long end = cpuTime() + (number % 8 == 0 ? 150_000_000 : 8_000_000); cpuTime() < end; )
            tenant.run();
        System.out.println("tenant " + name + " " + start + " " + System.nanoTime());
    }

    static void churn() throws Exception {
        byte[] original = Scenes.class.getResourceAsStream("Scenes$Tenant0000.class").readAllBytes();
        for (int number = 1; number <= 40; number++) {
            visit(original, number);
            System.gc();
        }
        System.out.println("unloaded " + ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }

    static void collect() {
        List<long[]> kept = new ArrayList<>();
        for (int i = 0; i < 500_000; i++)
            kept.add(new long[2]);
        for (int i = 0; i < 5; i++)
            System.gc();
        sink = kept.size();
    }

    static void yielding() {
        for (int i = 0; i < 300; i++) {
            middle();
            Thread.yield();
        }
    }

    static void lightly() {
        for (int i = 0; i < 900; i++) {
            light();
            Thread.yield();
        }
    }

    static void virtualThreads() throws Exception {
        ExecutorService threads =
            (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        var first = threads.submit(Scenes::yielding);
        threads.submit(Scenes::lightly).get();
        first.get();
    }

    static void direct(String scene) throws Exception {
        switch (scene) {
            case "churn" -> churn();
            case "collect" -> collect();
            case "virtual" -> virtualThreads();
            case "wait" -> {
                System.out.println("ready");
                System.in.read();
                repeat("tree", 300_000_000);
            }
            default -> repeat(scene, 700_000_000);
        }
    }

    public static void main(String[] arguments) {
        cpuTime();
        new Thread("scene") {
            public void run() {
                try {
                    direct(arguments[0]);
                } catch (Exception failure) {
                    failure.printStackTrace();
                    System.exit(1);
                }
            }
        }.start();
    }
}
