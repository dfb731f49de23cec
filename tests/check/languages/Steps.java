// Between a launch and its result, the virtual machine takes faults of its own, for null pointers
// and for collecting garbage.
public class Steps {
  static native void launch();

  static native int result(boolean tooEarly);

  public static void main(String[] arguments) {
    System.loadLibrary("step");
    int faults = 0;
    int last = 0;
    for (int step = 0; step < 5; ++step) {
      launch();
      for (int i = 0; i < 20000; ++i) {
        try {
          last = (i % 1000 == 0 ? null : arguments)[0].length();
        } catch (NullPointerException expected) {
          ++faults;
        }
      }
      System.gc();
      last = result(arguments[0].equals("faulty"));
    }
    System.out.println(last + " " + faults);
  }
}
