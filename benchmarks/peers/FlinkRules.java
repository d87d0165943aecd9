import java.io.Serializable;
import java.util.List;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.regex.Pattern;

/** The workloads' rules, in the terms from which FlinkRunner builds its patterns. */
public class FlinkRules {
    static final long SECOND = 1000, MINUTE = 60 * SECOND, DAY = 24 * 60 * MINUTE;
    static final Pattern SHORT_REFERENCE = Pattern.compile("ref=[0-9a-f]{1,3}$");
    static final Key KEY = event -> event.key, VISIT = event -> event.visit, IP = event -> event.ip;

    enum Shape {
        /** Each event that passes the one step. */
        SINGLE,
        /** Every choice of one event for each step, in order. */
        SEQUENCE,
        /** The first step, and then not the second. */
        ABSENCE,
        /** The first step and the third, without the second between them. */
        GAP,
        /** Two neighbours among the events of the one step, with different values. */
        CHANGE
    }

    interface Key extends Function<Events.Event, String>, Serializable {}

    interface Step extends Predicate<Events.Event>, Serializable {}

    record Rule(String name, Shape shape, Key key, long window, Step... steps) implements Serializable {}

    static List<Rule> named(String workload, long window) {
        return switch (workload) {
            case "present" -> List.of(new Rule(workload, Shape.SEQUENCE, KEY, window, is("A"), is("B"), is("C")));
            case "absent" -> List.of(new Rule(workload, Shape.GAP, KEY, window, is("A"), is("B"), is("C")));
            case "shop" -> shop();
            case "fleet" -> fleet();
            default -> throw new IllegalArgumentException(workload);
        };
    }

    static List<Rule> shop() {
        Step outside = event -> event.type.equals("card_added") && !event.ip.startsWith("10.");
        Step probing = event -> event.type.equals("view") && SHORT_REFERENCE.matcher(event.path).find();
        return List.of(
            new Rule("outside", Shape.SINGLE, KEY, 0, outside),
            new Rule("probing", Shape.SINGLE, IP, 0, probing),
            new Rule("taken_over", Shape.SEQUENCE, KEY, 60 * MINUTE,
                is("password_reset"), is("address_changed"), is("paid")),
            new Rule("new_card_big", Shape.SEQUENCE, VISIT, 10 * MINUTE, is("card_added"), over(300, "paid")),
            new Rule("quick_refund", Shape.SEQUENCE, VISIT, 30 * SECOND, is("paid"), is("refund")),
            new Rule("hurried", Shape.SEQUENCE, VISIT, 15 * SECOND, is("login"), is("paid")),
            new Rule("moved", Shape.SEQUENCE, VISIT, MINUTE, is("address_changed"), is("shipped")),
            new Rule("reset_unused", Shape.ABSENCE, KEY, 15 * MINUTE, is("password_reset"), is("login")),
            new Rule("abandoned", Shape.ABSENCE, VISIT, 20 * MINUTE, over(200, "cart"), either("checkout", "cart")),
            new Rule("unpaid", Shape.ABSENCE, VISIT, 5 * MINUTE, is("checkout"), either("paid", "declined")),
            new Rule("unpacked", Shape.ABSENCE, VISIT, 30 * MINUTE, is("paid"), either("packed", "refund")),
            new Rule("unshipped", Shape.ABSENCE, VISIT, 30 * MINUTE, is("packed"), is("shipped")),
            new Rule("changed_country", Shape.CHANGE, KEY, 0, is("login")));
    }

    static List<Rule> fleet() {
        return List.of(
            new Rule("failed_early", Shape.SEQUENCE, KEY, 30 * DAY, is("installed"), is("fault")),
            new Rule("uninspected", Shape.ABSENCE, KEY, 30 * DAY, is("installed"), is("inspected")),
            new Rule("changed_mode", Shape.CHANGE, KEY, 0, is("report")));
    }

    static Step is(String type) {
        return event -> event.type.equals(type);
    }

    static Step either(String one, String other) {
        return event -> event.type.equals(one) || event.type.equals(other);
    }

    static Step over(double amount, String type) {
        return event -> event.type.equals(type) && event.amount > amount;
    }
}
