// The PyOpenCL objects through which users borrow a cl_mem.
//
// PyOpenCL passes a released object's old handle on to the driver, and has no hook to stop that. So
// an object that is still referred to when its time ends is given another type, which PyOpenCL
// refuses like any foreign object. It gets its own type back to be destroyed.
#include <unordered_map>

#include "native.hpp"

namespace zcopy::python {
namespace {

auto& true_types = *new std::unordered_map<PyObject*, PyTypeObject*>;
PyTypeObject* expired_type = nullptr;

void destroy_expired(PyObject* object) {
  PyTypeObject* type = true_types.extract(object).mapped();
  Py_SET_TYPE(object, type);
  if (PyType_IS_GC(type)) PyObject_GC_Track(object);
  reinterpret_cast<destructor>(PyType_GetSlot(type, Py_tp_dealloc))(object);
}

PyObject* expired_attribute(PyObject* object, PyObject* name) {
  if (PyUnicode_CompareWithASCIIString(name, "__class__") == 0)
    return PyObject_GenericGetAttr(object, name);
  PyErr_SetString(PyExc_AttributeError,
                  "its run has ended, or its zcopy.Buffer has been released; get a new one");
  return nullptr;
}

// It lives in the attributes of the object that it lists, and goes with that.
struct Anchor {
  Anchor(nb::pointer_and_handle<PyBuffer> buffer, nb::handle object)
      : family(buffer.p->family),
        kept(buffer.p->writes_back ? nb::object() : nb::borrow(buffer.h)),
        lent(object.ptr()) {
    family->loans.push_back({lent, buffer.p->buffer.get().get()});
  }
  Anchor(const Anchor&) = delete;
  ~Anchor() {
    family->loans.remove_if([&](const Family::Loan& loan) { return loan.object == lent; });
  }

  std::shared_ptr<Family> family;
  // A buffer that writes back must do so when its user drops it, so then the loan ends instead.
  nb::object kept;
  PyObject* lent;
};

nb::object lend(nb::pointer_and_handle<PyBuffer> buffer) {
  nb::object object = pyopencl_object_of(buffer.p->buffer.get().mem());
  if (!object.is_none())
    object.attr("_zcopy_anchor") =
        nb::cast(new Anchor(buffer, object), nb::rv_policy::take_ownership);
  return object;
}

}  // namespace

nb::object pyopencl_object_of(cl_mem mem) {
  if (mem == nullptr) return nb::none();
  static nb::handle make;
  if (!make)
    make =
        nb::object(nb::module_::import_("pyopencl").attr("Buffer").attr("from_int_ptr")).release();
  return make(to_int(mem));
}

void expire(nb::handle object) noexcept {
  if (Py_TYPE(object.ptr()) == expired_type) return;
  const nb::error_scope pending;
  const nb::object kept = nb::borrow(object);
  // It fails if its borrower has released it.
  Py_XDECREF(PyObject_CallMethod(object.ptr(), "release", nullptr));
  PyErr_Clear();
  if (PyObject_DelAttrString(object.ptr(), "_zcopy_anchor") != 0) PyErr_Clear();
  if (PyType_IS_GC(Py_TYPE(object.ptr()))) PyObject_GC_UnTrack(object.ptr());
  true_types[object.ptr()] = Py_TYPE(object.ptr());
  Py_SET_TYPE(object.ptr(), expired_type);
}

void end_loans(std::vector<nb::object>& loans) noexcept {
  for (const nb::object& object : std::exchange(loans, {})) {
    if (Py_REFCNT(object.ptr()) > 1) expire(object);
  }
}

void Family::expire_loans(const zcopy_buffer* of) noexcept {
  std::vector<nb::object> ending;
  for (const Loan& loan : loans) {
    // One that is being destroyed has no references.
    if ((of == nullptr || loan.of == of) && Py_REFCNT(loan.object) > 0)
      ending.push_back(nb::borrow(loan.object));
  }
  for (const nb::object& object : ending) expire(object);
}

void define_loans(nb::module_& module) {
  static std::array<PyType_Slot, 3> slots{
      {{Py_tp_dealloc, reinterpret_cast<void*>(destroy_expired)},
       {Py_tp_getattro, reinterpret_cast<void*>(expired_attribute)},
       {0, nullptr}}};
  static PyType_Spec spec{"zcopy.ExpiredMemory", sizeof(PyObject), 0,
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
  expired_type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
  if (expired_type == nullptr) throw nb::python_error();
  module.attr("ExpiredMemory") = nb::handle(reinterpret_cast<PyObject*>(expired_type));
  const nb::class_<Anchor> anchor(module, "Anchor");
  module.def("lend", lend);
}

}  // namespace zcopy::python
